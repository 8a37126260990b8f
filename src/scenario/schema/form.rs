//! How JSON Schema says each form of value.

use serde_json::{Value as Json, json};

use crate::reading::Form;

/// Where the probes have times written as tables.
pub const TIME_TABLE: &str = "network.latency";
/// The host and the SDK that the probes add. Where this is a choice, any name can be.
pub const ADDED_PROFILE: &str = "added";

/// These tell the kinds of value apart. Whether a unit exists is left to the readers.
const DURATION: &str = r"^\s*([Pp][Tt]?)?\d[\d.,\s]*[:A-Za-zµ]";
const RATE: &str = r"^\s*[\d._eE]+\s*/";
const PERCENT: &str = r"^\s*[\d._eE]+\s*%\s*$";
const SIZE: &str = r"^\s*[\d._]+\s*([KMGTkmgt][Ii]?)?[Bb]";

/// The place of the tables under a key that holds named ones.
pub fn named(place: &str) -> String {
    format!("{place}.NAME")
}

pub fn reference(place: &str) -> Json {
    json!({ "$ref": format!("#/definitions/{place}") })
}

impl Form {
    /// `place` is the path of the key that has this form.
    pub(super) fn schema(&self, place: &str) -> Json {
        let text = |pattern, example| json!({ "type": "string", "pattern": pattern, "examples": [example] });
        match self {
            Self::Text => json!({ "type": "string" }),
            Self::Flag => json!({ "type": "boolean" }),
            Self::Number => json!({ "type": "number", "minimum": 0 }),
            Self::Whole(range) => {
                json!({ "type": "integer", "minimum": range.start(), "maximum": range.end() })
            }
            Self::Duration => {
                json!({ "allOf": [text(DURATION, "30s"), { "not": { "pattern": r"\.\." } }] })
            }
            Self::Time => json!({ "anyOf": [text(DURATION, "1s..5s"), reference(TIME_TABLE)] }),
            Self::Rate => text(RATE, "200/s"),
            Self::Chance => {
                json!({ "anyOf": [text(PERCENT, "2%"), { "type": "number", "minimum": 0, "maximum": 1 }] })
            }
            Self::Size => text(SIZE, "64KB"),
            Self::Words(words) => {
                let known: Vec<&String> =
                    words.iter().filter(|word| *word != ADDED_PROFILE).collect();
                let pattern =
                    if known.len() < words.len() { ".".into() } else { any_spelling(words) };
                json!({ "anyOf": [{ "enum": known }, { "type": "string", "pattern": pattern }] })
            }
            Self::Only(value) => json!({ "const": value }),
            Self::List(item) => json!({ "type": "array", "items": item.schema(place) }),
            Self::Any(forms) => match &forms[..] {
                [only] => only.schema(place),
                _ => {
                    json!({ "anyOf": Json::from_iter(forms.iter().map(|form| form.schema(place))) })
                }
            },
            Self::Table => reference(place),
            Self::Map => json!({ "type": "object" }),
            Self::Named => {
                json!({ "type": "object", "additionalProperties": reference(&named(place)) })
            }
        }
    }
}

/// In any letter case, and with any separator. JSON Schema has no flag for either.
fn any_spelling(words: &[String]) -> String {
    let letter = |letter: char| match letter {
        '_' => "[-_. ]*".into(),
        _ => format!("[{letter}{}]", letter.to_ascii_uppercase()),
    };
    let words: Vec<String> = words.iter().map(|word| word.chars().map(letter).collect()).collect();
    format!("^ *({}) *$", words.join("|"))
}
