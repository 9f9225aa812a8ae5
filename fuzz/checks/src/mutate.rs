//! Mutates JSON as a tree. Most changes to its bytes would get no further than the parser.

use serde_json::Value;

/// libFuzzer's own mutator: it takes a buffer, the input's size and the largest size.
pub type ByteMutator = fn(&mut [u8], usize, usize) -> usize;

/// Makes a fuzz target use [`json`].
#[macro_export]
macro_rules! mutate_as_json {
    () => {
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
            $crate::mutate::json(data, size, most, seed, libfuzzer_sys::fuzzer_mutate)
        });
    };
}

const EXTREMES: &str = r#"[null, true, false, 0, -1, 0.5, 1e308, 9007199254740993,
    18446744073709551615, "", [], {}]"#;

/// One input in four, and any that is not JSON, has its bytes changed instead.
pub fn json(data: &mut [u8], size: usize, most: usize, seed: u32, bytes: ByteMutator) -> usize {
    let mut dice = Dice(seed.into());
    if dice.roll(4) > 0
        && let Ok(mut root) = serde_json::from_slice(&data[..size])
    {
        change(&mut root, &mut dice, bytes);
        let text = root.to_string();
        if text.len() <= most {
            data[..text.len()].copy_from_slice(text.as_bytes());
            return text.len();
        }
    }
    bytes(data, size, most)
}

fn change(root: &mut Value, dice: &mut Dice, bytes: ByteMutator) {
    let mut places = Vec::new();
    list(root, String::new(), &mut places);
    let [to, from] = [(); 2].map(|()| &places[dice.roll(places.len())]);
    let name = from.rsplit('/').next().unwrap_or_default();
    let other = root.pointer(from).expect("a listed place").clone();
    let reworded = |text: &str| {
        let mut buffer = [text.as_bytes(), &[0; 32]].concat();
        let room = buffer.len();
        let size = bytes(&mut buffer, text.len(), room);
        String::from_utf8_lossy(&buffer[..size]).into_owned()
    };
    match (dice.roll(8), root.pointer_mut(to).expect("a listed place")) {
        (0..4, Value::String(text)) => *text = reworded(text),
        (0..3, Value::Object(members)) => drop(members.insert(name.into(), other)),
        (3, Value::Object(members)) => drop(members.insert(reworded(name), other)),
        (4, Value::Object(members)) if !members.is_empty() => {
            let (mut at, dropped) = (0.., dice.roll(members.len()));
            members.retain(|_, _| at.next() != Some(dropped));
        }
        (0..3, Value::Array(items)) => items.push(other),
        (3, Value::Array(items)) => drop(items.pop()),
        (5, place) => *place = vec![place.take()].into(),
        (6, place) => *place = other,
        (_, place) => {
            let mut extremes: Vec<_> = serde_json::from_str(EXTREMES).expect("JSON");
            *place = extremes.swap_remove(dice.roll(extremes.len()));
        }
    }
}

/// The JSON Pointer of each value.
fn list(value: &Value, place: String, places: &mut Vec<String>) {
    for (name, member) in value.as_object().into_iter().flatten() {
        let name = name.replace('~', "~0").replace('/', "~1");
        list(member, format!("{place}/{name}"), places);
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        list(item, format!("{place}/{index}"), places);
    }
    places.push(place);
}

/// A linear congruential generator, since libFuzzer wants the same change for the same seed.
struct Dice(u64);

impl Dice {
    fn roll(&mut self, sides: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1);
        (self.0 >> 33) as usize % sides
    }
}
