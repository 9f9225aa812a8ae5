//! Chance and time, in a form that lets a script be run again with the same outcome.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use parking_lot::Mutex;

/// Later readings are live, and are not recorded.
const MAX_READINGS: usize = 256;

#[derive(Debug, Clone)]
pub struct Replay {
    /// For `Math.random`.
    pub seed: u64,
    pub clock: Option<Clock>,
}

impl Default for Replay {
    fn default() -> Self {
        Self {
            seed: RandomState::new().hash_one(()),
            clock: None,
        }
    }
}

/// Whole milliseconds since 1970, each with the number of times in a row that it was read.
pub type Readings = Vec<(f64, u32)>;

/// Gives the readings that it was made with, then live ones, which it records. Clones share it.
#[derive(Debug, Clone, Default)]
pub struct Clock(Arc<Mutex<Tape>>);

#[derive(Debug, Default)]
struct Tape {
    readings: Readings,
    /// The reading to give next, and how often it has been given.
    place: (usize, u32),
    is_full: bool,
}

impl Clock {
    pub fn replaying(readings: Readings) -> Self {
        Self(Arc::new(Mutex::new(Tape {
            readings,
            ..Tape::default()
        })))
    }

    pub fn readings(&self) -> Readings {
        self.0.lock().readings.clone()
    }

    /// What a script sees when the time is `now`.
    pub(crate) fn read(&self, now: f64) -> f64 {
        let (now, tape) = (now.floor(), &mut *self.0.lock());
        let (index, given) = tape.place;
        if let Some(&(time, repeats)) = tape.readings.get(index) {
            let is_last = given + 1 >= repeats;
            tape.place = if is_last {
                (index + 1, 0)
            } else {
                (index, given + 1)
            };
            return time;
        }
        let has_room = tape.readings.len() < MAX_READINGS;
        match tape.readings.last_mut() {
            Some((time, repeats)) if *time == now && !tape.is_full => *repeats += 1,
            _ if has_room => tape.readings.push((now, 1)),
            _ => tape.is_full = true,
        }
        tape.place = (tape.readings.len(), 0);
        now
    }

    /// As [`read`](Self::read), but from the first reading, so that it never goes back on a replay.
    pub(crate) fn read_elapsed(&self, now: f64) -> f64 {
        let time = self.read(now);
        let first = self.0.lock().readings.first().copied();
        first.map_or(0.0, |(first, _)| time - first)
    }
}
