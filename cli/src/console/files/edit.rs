//! Changes fields of a plan in the text of its file, and leaves every other byte as it is.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
    path::Path,
};

use serde_json::Value;
use toolgate_crds::ConfigurationPlanSpec;

use crate::{
    console::{
        choices::{Change, Choices},
        error::Error,
        view::Target,
    },
    files::{Fault, Outline, Resource, parse},
};

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Text that takes the place of some bytes.
type Splice = (Range<usize>, String);

/// The new text, and the choices that it holds.
pub fn apply(
    file: &Path,
    whole: &str,
    target: &Target,
    change: &Change,
) -> Result<(String, Choices), Error> {
    let body = whole.trim_start_matches(BYTE_ORDER_MARK);
    let (mut outline, before) = find(file, body, target)?;
    let current = Choices::of(&before);
    let wanted = change.rebased(&current)?;
    let mut edit = move || {
        let (mut text, mut after) = (body.to_owned(), before.clone());
        // Each new field goes above those that were added before it.
        for (field, value) in wanted.patch_of(&current).iter().rev() {
            let splices = Spec::new(&text, outline.fields.get("spec")?).set(field, value)?;
            text = spliced(&text, splices)?;
            (outline, after) = find(file, &text, target).ok()?;
        }
        // YAML has many forms, so the result counts only if it reads as was meant.
        let saved = Choices::of(&after);
        let is_right =
            saved.clone().sorted() == wanted.clone().sorted() && saved.applied_to(&before) == after;
        is_right.then(|| (whole[..whole.len() - body.len()].to_owned() + &text, saved))
    };
    edit().ok_or_else(|| {
        Error::Invalid(format!(
            "Not saved: {} cannot be edited without changing its layout, comments or anchors. \
             Show YAML has the change.",
            file.display()
        ))
    })
}

fn spliced(text: &str, mut splices: Vec<Splice>) -> Option<String> {
    splices.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut edited, mut done) = (String::new(), 0);
    for (range, new) in splices {
        edited.extend([text.get(done..range.start)?, &new]);
        done = range.end;
    }
    Some(edited + text.get(done..)?)
}

fn find(
    file: &Path,
    text: &str,
    target: &Target,
) -> Result<(Outline, ConfigurationPlanSpec), Error> {
    let objects = parse(file, text)
        .map_err(|faults| Error::Invalid(format!("Not saved: {}", Fault::list(&faults))))?;
    let key = (
        "ConfigurationPlan",
        target.namespace.clone(),
        target.name.clone(),
    );
    let found = objects
        .into_iter()
        .find(|object| object.resource.key() == key);
    match found.map(|object| (object.outline, object.resource)) {
        Some((outline, Resource::Plan(plan))) => Ok((outline, plan.spec)),
        _ => Err(target.missing("ConfigurationPlan")),
    }
}

struct Spec<'a> {
    text: &'a str,
    node: &'a Outline,
    newline: &'static str,
}

impl<'a> Spec<'a> {
    fn new(text: &'a str, node: &'a Outline) -> Self {
        let first_line = text[node.range.start..].split('\n').next();
        let newline = match first_line.is_some_and(|line| line.ends_with('\r')) {
            true => "\r\n",
            false => "\n",
        };
        Self {
            text,
            node,
            newline,
        }
    }

    /// Null stands for an empty list.
    fn set(&self, field: &str, value: &Value) -> Option<Vec<Splice>> {
        let Some(old) = self.node.fields.get(field) else {
            return Some(vec![self.add(field, value)?]);
        };
        let items = value.as_array().map_or(&[][..], Vec::as_slice);
        let new = match (value, self.text.get(old.range.clone())?.chars().next()) {
            (_, Some('[')) => self.flow_items(old, items)?,
            _ if !old.items.is_empty() => return self.block_items(old, items),
            (Value::String(mode), Some(quote @ ('"' | '\''))) => format!("{quote}{mode}{quote}"),
            _ => self.inline(value),
        };
        Some(vec![(old.range.clone(), new)])
    }

    /// It goes after the one field that every plan has on a line.
    fn add(&self, field: &str, value: &Value) -> Option<Splice> {
        let neighbour = self.node.fields.get("backendEndpoint")?;
        let line = &self.text[self.start_of_line(neighbour.line)?..];
        let indent = &line[..line.len() - line.trim_start_matches([' ', '\t']).len()];
        let next_line = format!("{}{indent}", self.newline);
        // A block scalar ends only where the next field starts.
        let end = self.text[..neighbour.range.end].trim_end().len();
        if self.is_flow() {
            let is_alone = line
                .trim_start()
                .trim_start_matches(['"', '\''])
                .starts_with("backendEndpoint");
            let gap = if is_alone { &next_line } else { " " };
            return Some((
                end..end,
                format!(",{gap}\"{field}\": {}", self.inline(value)),
            ));
        }
        let value = match value {
            Value::Array(items) => (items.iter())
                .map(|item| format!("{next_line}  - {}", scalar(item)))
                .collect(),
            _ => format!(" {}", scalar(value)),
        };
        let end = self.end_of_line(end);
        Some((end..end, format!("{next_line}{field}:{value}")))
    }

    /// Items that stay keep their spelling, and a list of several lines has one for each item.
    fn flow_items(&self, old: &Outline, items: &[Value]) -> Option<String> {
        let (mut gaps, mut spellings, mut done) = (Vec::new(), HashMap::new(), old.range.start);
        for item in &old.items {
            gaps.push(self.text.get(done..item.range.start)?);
            spellings.insert(item.text.as_deref(), self.text.get(item.range.clone())?);
            done = item.range.end;
        }
        gaps.push(self.text.get(done..old.range.end)?);
        // Comments, anchors and tags would be lost.
        if gaps.iter().any(|gap| gap.contains(['#', '&', '!'])) {
            return None;
        }
        let (opening, closing) = match gaps[..] {
            [opening, .., closing] if !items.is_empty() => (opening, closing),
            _ => ("[", "]"),
        };
        let separator = match opening.strip_prefix('[')? {
            space if space.contains('\n') => format!(",{space}"),
            _ => ", ".into(),
        };
        let written = items.iter().map(|item| {
            let kept = spellings.get(&item.as_str());
            kept.map_or_else(|| item.to_string(), ToString::to_string)
        });
        Some([opening, &Vec::from_iter(written).join(&separator), closing].concat())
    }

    /// Items that stay keep their lines, and so their comments.
    fn block_items(&self, old: &Outline, items: &[Value]) -> Option<Vec<Splice>> {
        let wanted: HashSet<_> = items.iter().map(Value::as_str).collect();
        let present: HashSet<_> = old.items.iter().map(|item| item.text.as_deref()).collect();
        let gone = (old.items.iter()).filter(|item| !wanted.contains(&item.text.as_deref()));
        let mut splices: Vec<_> = gone.map(|item| self.without_lines(&item.range)).collect();
        if items.is_empty() {
            let key = self.start_of_line(old.line)?;
            let line = &self.text[key..self.end_of_line(key)];
            splices.push(match line.contains('#') {
                true => {
                    let value = key + line.find(':')? + 1;
                    (value..value, " []".into())
                }
                false => self.without_lines(&(key..key)),
            });
        }
        let last = &old.items.last()?.range;
        let dash = self.text[..last.start].rsplit('\n').next()?;
        let new = (items
            .iter()
            .filter(|item| !present.contains(&item.as_str())))
        .map(|item| format!("{}{dash}{}", self.newline, scalar(item)));
        let end = self.end_of_line(last.end);
        splices.push((end..end, new.collect()));
        Some(splices)
    }

    /// Removes the lines that hold `range`, with the line break before them.
    fn without_lines(&self, range: &Range<usize>) -> Splice {
        let above = self.text[..range.start].rfind('\n').unwrap_or_default();
        let start = self.text[..above].trim_end_matches('\r').len();
        (start..self.end_of_line(range.end), String::new())
    }

    fn inline(&self, value: &Value) -> String {
        match value {
            Value::Null => "[]".into(),
            Value::Array(items) => format!(
                "[{}]",
                Vec::from_iter(items.iter().map(Value::to_string)).join(", ")
            ),
            _ if self.is_flow() => value.to_string(),
            _ => scalar(value),
        }
    }

    fn is_flow(&self) -> bool {
        self.text[self.node.range.start..].starts_with('{')
    }

    fn start_of_line(&self, number: usize) -> Option<usize> {
        let above = self.text.split_inclusive('\n').take(number.checked_sub(1)?);
        Some(above.map(str::len).sum())
    }

    fn end_of_line(&self, at: usize) -> usize {
        self.text[at..]
            .find(['\r', '\n'])
            .map_or(self.text.len(), |length| at + length)
    }
}

/// With quotes only where YAML needs them. JSON is always valid YAML on one line.
fn scalar(value: &Value) -> String {
    let written = crate::output::yaml(value).ok();
    let line = written
        .as_deref()
        .map(str::trim_end)
        .filter(|text| !text.contains('\n'));
    line.map_or_else(|| value.to_string(), str::to_owned)
}
