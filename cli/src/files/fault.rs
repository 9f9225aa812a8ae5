//! Something wrong in a file, with its place.

use std::{
    fmt,
    path::{Path, PathBuf},
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    file: Option<PathBuf>,
    line: Option<usize>,
    cause: String,
}

impl Fault {
    pub fn at(file: &Path, line: usize, cause: impl ToString) -> Self {
        Self {
            line: Some(line),
            ..Self::in_file(file, cause)
        }
    }

    pub fn in_file(file: &Path, cause: impl ToString) -> Self {
        Self {
            file: Some(file.to_owned()),
            ..Self::anywhere(cause)
        }
    }

    pub fn anywhere(cause: impl ToString) -> Self {
        Self {
            file: None,
            line: None,
            cause: cause.to_string(),
        }
    }

    pub fn is_in(&self, file: &Path) -> bool {
        self.file.as_deref() == Some(file)
    }

    /// One to a line, for the message that ends the process.
    pub fn list<'a>(faults: impl IntoIterator<Item = &'a Self>) -> String {
        let lines: Vec<_> = faults.into_iter().map(Self::to_string).collect();
        lines.join("\nerror: ")
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, _) => {}
        }
        // A cause can quote a description, whose text must not forge lines or steer a terminal.
        f.write_str(&self.cause.replace(char::is_control, " "))
    }
}
