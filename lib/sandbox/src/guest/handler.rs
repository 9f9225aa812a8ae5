//! The requests of `guest/js/handler.js`.

use serde_json::json;
use toolgate_script::shorten;
use wasmtime::Result;

use super::State;
use super::requests::Answer;
use crate::calls::Inquiry;
use crate::{Failure, Notice, Question, Topic};

/// What is left of a notice that is too long. It is no reason to fail a run.
const SHOWN_CHARS: usize = 8_000;

impl State {
    pub(super) async fn progress(&mut self) -> Result<Answer> {
        let message = shorten(&self.pop_argument()?.into_string(), SHOWN_CHARS);
        let [numbers] = self.whole_texts()?;
        let (progress, total) = serde_json::from_str(&numbers)?;
        let notice = Notice::Progress {
            progress,
            total,
            message: Some(message).filter(|message| !message.is_empty()),
        };
        self.wait_for_plain_calls().await;
        Ok(self.inquire(Inquiry::Notify(notice)).await.into())
    }

    /// Both arguments are JSON. Data that is too long is sent as the start of its text.
    pub(super) async fn notify(&mut self) -> Result<Answer> {
        let data = self.pop_argument()?;
        let data = if data.is_cut() {
            json!(shorten(&data.into_string(), SHOWN_CHARS)).to_string()
        } else {
            data.into_string()
        };
        let [level] = self.whole_texts()?;
        let level = serde_json::from_str(&level)?;
        let notice = Notice::Log { level, data };
        Ok(self.inquire(Inquiry::Notify(notice)).await.into())
    }

    pub(super) async fn ask(&mut self, topic: Topic) -> Result<Answer> {
        let [key, params] = self.whole_texts()?;
        let question = Question { topic, key, params };
        Ok(self.inquire(Inquiry::Ask(question)).await.into())
    }

    /// Earns the script its grace. Once the run is being stopped, gives the message and the name of
    /// the reason.
    pub(super) fn signal(&self) -> Answer {
        let mut exchange = self.exchange.lock();
        exchange.listens = true;
        exchange.abort_is_news = false;
        let reason = exchange.aborted.as_ref().map(|failure| {
            let name = match failure {
                Failure::Timeout(_) => "TimeoutError",
                _ => "AbortError",
            };
            json!([failure.to_string(), name]).to_string()
        });
        reason.into()
    }
}
