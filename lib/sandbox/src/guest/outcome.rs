//! Turns the way a script ended into its result or failure.

use wasmtime::Result;

use super::requests::Ending;
use super::{Argument, State};
use crate::{Failure, Located, json};
use toolgate_script::{length_in_js, shorten};

const MESSAGE_CHARS: usize = 2000;

type Outcome = Result<String, Failure>;

impl State {
    pub(super) async fn end(&mut self, ending: Ending) -> Result<Outcome> {
        Ok(match ending {
            Ending::Return => {
                let result = self.pop_argument()?;
                self.check_size(result).await
            }
            Ending::Fail => {
                let report = self.pop_argument()?;
                let report = self.check_size(report).await;
                Err(report.map_or_else(|failure| failure, Failure::Declared))
            }
            Ending::Throw => Err(Failure::Exception(self.pop_error()?)),
            Ending::Refuse => Err(Failure::Syntax(self.pop_error()?)),
            Ending::Exhausted => Err(self.out_of_memory()),
        })
    }

    fn pop_error(&mut self) -> Result<Located> {
        let stack = self.pop_argument()?.into_string();
        let message = self.pop_argument()?.into_string();
        Ok(Located {
            message: shorten(&message, MESSAGE_CHARS),
            position: self.program.script.locate(&stack),
        })
    }

    async fn check_size(&self, result: Argument) -> Outcome {
        let is_cut = result.is_cut();
        let text = result.into_string();
        let (chars, limit) = (length_in_js(&text), self.limits.result_chars);
        if chars <= limit && !is_cut {
            return Ok(text);
        }
        let shape = match self.index(text.into()).await {
            Ok(Ok(document)) if !is_cut => {
                self.turn.leave();
                let report = tokio::task::spawn_blocking(move || json::describe(&document));
                report.await.unwrap_or_default()
            }
            _ => "It may be larger still: measuring stopped there.".to_owned(),
        };
        Err(Failure::ResultTooLong {
            chars,
            limit,
            shape,
        })
    }
}
