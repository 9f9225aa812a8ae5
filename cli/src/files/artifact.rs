//! An artifact in a file: a resource like any other, or reShapr's file form, which has no `spec`
//! and takes its name from the file.

use serde::Deserialize;
use toolgate_catalog::Attachment;
use toolgate_crds::{ArtifactKind, ArtifactSpec, ObjectMeta};

use super::{
    Fault,
    object::{Document, suggesting},
};

#[derive(Deserialize)]
struct Wrapper {
    #[serde(default)]
    metadata: ObjectMeta,
    spec: Option<ArtifactSpec>,
}

impl Document<'_> {
    pub(super) fn is_file_form(&self) -> bool {
        let kind = self.outline.text_of("kind").and_then(ArtifactKind::named);
        kind.is_some() && !self.outline.fields.contains_key("spec")
    }

    pub(super) fn artifact(&self, kind: ArtifactKind) -> Result<Attachment, Fault> {
        let (holder, others) = match self.outline.fields.get("spec") {
            Some(spec) => (spec, &[][..]),
            None => (
                self.outline,
                &["apiVersion", "kind", "metadata", "$schema"][..],
            ),
        };
        let is_unknown = |field: &str| !kind.has_field(field) && !others.contains(&field);
        if let Some((field, value)) = holder.fields.iter().find(|(field, _)| is_unknown(field)) {
            let known = kind.payloads().join("`, `");
            let cause = suggesting(&format!(
                "unknown field `{field}`, expected one of `service`, `{known}`, `keepOnDelete`"
            ));
            let cause = format!("{kind:?}: {cause}");
            return Err(Fault::at(self.file, value.line, cause));
        }
        let Wrapper { mut metadata, spec } = *self.typed()?;
        let spec = match spec {
            Some(spec) => spec,
            None => *self.typed()?,
        };
        let file_name = (self.file.file_name())
            .filter(|_| self.is_file_form() && metadata.name.is_none())
            .map(|name| name.to_string_lossy().into_owned());
        metadata.name = metadata.name.or(file_name.clone());
        let mut artifact = Attachment::new(kind, &metadata, spec);
        artifact.file_name = file_name;
        Ok(artifact)
    }
}
