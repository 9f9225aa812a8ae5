//! The schema, and what may be selected from each of its types.

use std::{
    collections::{BTreeMap, HashMap},
    sync::OnceLock,
};

use apollo_compiler::{
    Name, Node, Schema,
    ast::{DirectiveList, Document, FieldDefinition, OperationType},
    parser::{Parser, SourceSpan},
    schema::ExtendedType,
    validation::{DiagnosticList, Valid},
};
use toolgate_crds::JsonType;

use super::selection::Part;
use crate::text::clip;

const MAX_NESTING: usize = 40;
const MAX_PROSE_BYTES: usize = 4096;
/// A type with no more plain fields than this is always selected whole.
const FEW: usize = 4;
const IDENTIFYING: [&str; 12] = [
    "id",
    "name",
    "title",
    "login",
    "username",
    "slug",
    "key",
    "code",
    "number",
    "identifier",
    "message",
    "url",
];

/// In a larger type than this, a credential is not what a call is for, so it must be asked for.
const MAX_WITH_CREDENTIAL: usize = 8;
const CREDENTIALS: [&str; 4] = ["token", "secret", "password", "apikey"];

pub type Field = Node<FieldDefinition>;

#[derive(Debug)]
pub struct Types {
    pub schema: Valid<Schema>,
    pub scalars: BTreeMap<String, JsonType>,
    composites: HashMap<Name, Composite>,
}

/// An object, an interface or a union.
#[derive(Debug, Default)]
pub struct Composite {
    pub is_abstract: bool,
    /// The fields that may be selected. A root type has none here: its fields are the operations,
    /// which a plan selects, so no answer may lead back to them.
    pub fields: Vec<Field>,
    /// The object types that an abstract type stands for, without the roots.
    pub possible: Vec<Name>,
    /// The scalars and enums that are selected unasked.
    pub leaves: Vec<Field>,
    /// Those of the leaves that say which object this is.
    pub identity: Vec<Field>,
    pub default_selection: OnceLock<Vec<Part>>,
}

impl Composite {
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }
}

impl Types {
    pub fn parse(sdl: String, scalars: BTreeMap<String, JsonType>) -> Result<Self, String> {
        let builder = Schema::builder().adopt_orphan_extensions();
        let schema = builder.add_ast(&parse(sdl)?).build();
        let schema = schema.unwrap_or_else(|flawed| flawed.partial);
        let is_custom = |name: &str| schema.get_scalar(name).is_some_and(|s| !s.is_built_in());
        if let Some(name) = scalars.keys().find(|name| !is_custom(name)) {
            return Err(format!(
                "`scalars` names {name:?}, which is not a custom scalar of the schema"
            ));
        }
        let mut types = Self {
            schema: Valid::assume_valid(schema),
            scalars,
            composites: HashMap::new(),
        };
        let implementers = types.schema.implementers_map();
        for (name, definition) in &types.schema.types {
            let members = match definition {
                ExtendedType::Object(_) => Vec::new(),
                ExtendedType::Union(union) => union.members.iter().map(|m| &m.name).collect(),
                ExtendedType::Interface(_) => (implementers.get(name).into_iter())
                    .flat_map(|all| &all.objects)
                    .collect(),
                _ => continue,
            };
            let composite = types.survey(definition, &members);
            types.composites.insert(name.clone(), composite);
        }
        Ok(types)
    }

    fn survey(&self, definition: &ExtendedType, members: &[&Name]) -> Composite {
        let declared = match definition {
            ExtendedType::Object(object) if !self.is_root(&object.name) => Some(&object.fields),
            ExtendedType::Interface(interface) => Some(&interface.fields),
            _ => None,
        };
        // The fields of an interface that a root implements are root fields too.
        let covers_root = members.iter().any(|member| self.is_root(member));
        let is_id = |f: &Field| f.arguments.is_empty() && f.ty.inner_named_type() == "ID";
        let fields: Vec<Field> = (declared.into_iter().flatten())
            .map(|(_, field)| field.node.clone())
            .filter(|field| self.undefined_in(field).is_none() && (!covers_root || is_id(field)))
            .collect();
        let mut leaves: Vec<Field> = (fields.iter())
            .filter(|field| is_unasked(field) && self.is_leaf(field))
            .cloned()
            .collect();
        if leaves.len() > MAX_WITH_CREDENTIAL {
            leaves.retain(|leaf| !is_credential(leaf));
        }
        let is_identifying = |leaf: &&Field| IDENTIFYING.contains(&leaf.name.as_str());
        let identity = match leaves.len() > FEW && leaves.iter().any(|leaf| is_identifying(&leaf)) {
            true => leaves.iter().filter(is_identifying).cloned().collect(),
            false => leaves.iter().take(FEW).cloned().collect(),
        };
        Composite {
            is_abstract: !definition.is_object(),
            possible: (members.iter().copied())
                .filter(|name| !self.is_root(name) && self.schema.get_object(name).is_some())
                .cloned()
                .collect(),
            fields,
            leaves,
            identity,
            default_selection: OnceLock::new(),
        }
    }

    pub fn composite(&self, name: &str) -> Option<&Composite> {
        self.composites.get(name)
    }

    /// The type that a field returns, unless that is a scalar or an enum.
    pub fn returned_by(&self, field: &FieldDefinition) -> Option<&Composite> {
        self.composite(field.ty.inner_named_type())
    }

    fn is_leaf(&self, field: &FieldDefinition) -> bool {
        let definition = self.schema.types.get(field.ty.inner_named_type());
        definition.is_some_and(ExtendedType::is_leaf)
    }

    pub fn is_root(&self, name: &str) -> bool {
        let mut roots = self.schema.schema_definition.iter_root_operations();
        roots.any(|(_, root)| root.name == name)
    }

    pub fn root_fields(&self) -> impl Iterator<Item = (OperationType, &Field)> {
        let roots = self.schema.schema_definition.iter_root_operations();
        roots
            .filter_map(|(kind, root)| Some((kind, self.schema.get_object(root)?)))
            .flat_map(|(kind, root)| root.fields.values().map(move |field| (kind, &field.node)))
    }

    pub fn has_query(&self, name: &str) -> bool {
        let root = self.schema.root_operation(OperationType::Query);
        root.is_some_and(|root| self.schema.type_field(root, name).is_ok())
    }

    /// A type that the field takes or returns, and that the schema lacks.
    pub fn undefined_in<'a>(&self, field: &'a FieldDefinition) -> Option<&'a Name> {
        let taken = field.arguments.iter().map(|argument| &*argument.ty);
        let undefined = (taken.filter(|ty| !self.schema.is_input_type(ty)))
            .chain(Some(&field.ty).filter(|ty| !self.schema.is_output_type(ty)));
        undefined.map(|ty| ty.inner_named_type()).next()
    }

    /// Whether the field returns a Relay connection, whose `pageInfo` tells that more follows.
    pub fn is_connection(&self, field: &FieldDefinition) -> bool {
        let returned = self.returned_by(field);
        returned.is_some_and(|returned| returned.field("pageInfo").is_some())
    }

    /// The description of a definition, or else the comment lines just above it.
    pub fn prose(&self, description: &Option<Node<str>>, at: Option<SourceSpan>) -> String {
        let comments = || {
            let at = at?;
            let source = self.schema.sources.get(&at.file_id())?.source_text();
            let above = source.get(..at.offset())?.trim_end_matches([' ', '\t']);
            let near = above.floor_char_boundary(above.len().saturating_sub(MAX_PROSE_BYTES));
            let mut above = above[near..].strip_suffix('\n')?;
            let mut lines = Vec::new();
            while let (rest, line) = above.rsplit_once('\n').unwrap_or(("", above))
                && let Some(comment) = line.trim_start().strip_prefix('#')
            {
                lines.push(comment.trim());
                above = rest;
            }
            lines.reverse();
            Some(lines.join("\n"))
        };
        let described = description
            .as_ref()
            .map(|text| clip(text.trim(), MAX_PROSE_BYTES).into());
        described.or_else(comments).unwrap_or_default()
    }
}

/// Whether a field can be selected without the caller asking for it.
pub fn is_unasked(field: &FieldDefinition) -> bool {
    !is_deprecated(&field.directives) && !field.arguments.iter().any(|a| a.is_required())
}

fn is_credential(field: &FieldDefinition) -> bool {
    let name = field.name.to_ascii_lowercase();
    field.ty.inner_named_type() == "String" && CREDENTIALS.iter().any(|word| name.ends_with(word))
}

pub fn is_deprecated(directives: &DirectiveList) -> bool {
    directives.has("deprecated")
}

pub fn parse(text: String) -> Result<Document, String> {
    let mut parser = Parser::new().recursion_limit(MAX_NESTING);
    (parser.parse_ast(text, "")).map_err(|flawed| {
        let error = flawed.errors.iter().next();
        let line = error.and_then(|error| Some(error.line_column_range()?.start.line));
        format!("line {}: {}", line.unwrap_or(1), first(&flawed.errors))
    })
}

pub fn first(errors: &DiagnosticList) -> String {
    let message = errors.iter().next().map(|error| error.error.to_string());
    message.unwrap_or_default()
}
