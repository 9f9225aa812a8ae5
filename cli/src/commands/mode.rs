//! A plan's `toolExposureMode`, as a flag.

use clap::ValueEnum;
use toolgate_crds::ToolExposureMode;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Mode {
    /// One tool for each operation
    Tools,
    /// search_tools, get_api_types and execute_code
    Code,
    /// Both
    Hybrid,
}

impl Mode {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl From<Mode> for ToolExposureMode {
    fn from(mode: Mode) -> Self {
        match mode {
            Mode::Tools => Self::Tools,
            Mode::Code => Self::Code,
            Mode::Hybrid => Self::Hybrid,
        }
    }
}
