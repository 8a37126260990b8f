//! Finds every table, key and form by watching the readers at work.
//!
//! They first read each `probes.toml`, and each key that they ask for is noted, present or not. Where
//! the asking does not name a form, values of each kind are put there to see which they take.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indexmap::IndexMap;

use super::form::named;
use crate::reading::{Form, Kind, Origin, Outside, Seen, Source, Value, joined, watching};
use crate::scenario::path::Path;
use crate::scenario::{Selection, expansion};
use crate::services::KINDS;

pub type Keys = IndexMap<String, Vec<Form>>;

/// The keys of each table, by a path in which `NAME` stands for a name and lists do not show.
pub fn tables() -> BTreeMap<String, Keys> {
    let mut survey = Survey::default();
    for text in
        [include_str!("probes.toml")].into_iter().chain(KINDS.iter().map(|kind| kind.probes))
    {
        for (_, probe) in parse(text).entries().into_iter().flatten() {
            survey.watch(probe.clone(), "");
        }
    }
    let mut tried = BTreeSet::new();
    while let Some((place, key)) = survey.without_form().find(|open| !tried.contains(open)) {
        let forms = survey.try_values(&place, &key);
        survey.tables.entry(place.clone()).or_default().insert(key.clone(), forms);
        tried.insert((place, key));
    }
    survey.tables
}

fn source(name: &str, text: &str) -> Arc<Source> {
    Arc::new(Source { name: name.into(), text: text.into() })
}

fn parse(text: &str) -> Value {
    Value::parse_document(&source("probes", text)).expect("the probes are TOML")
}

/// Makes each value's origin its path, and notes how many keys each table has.
fn stamp(value: &mut Value, path: &str, sizes: &mut BTreeMap<String, usize>) {
    value.origin = Origin { source: source(path, ""), span: 0..0 };
    value.key_origin = value.origin.clone();
    match &mut value.kind {
        Kind::List(items) => (0..)
            .zip(items)
            .for_each(|(index, item)| stamp(item, &format!("{path}[{index}]"), sizes)),
        Kind::Table(entries) => {
            sizes.insert(path.into(), entries.len());
            entries.iter_mut().for_each(|(key, inner)| stamp(inner, &joined(path, key), sizes));
        }
        _ => {}
    }
}

/// A table in some document that was asked for a key. The emptiest gets in a value's way least.
struct Witness {
    size: usize,
    document: Arc<Value>,
    path: String,
}

#[derive(Default)]
struct Survey {
    tables: BTreeMap<String, Keys>,
    witnesses: BTreeMap<(String, String), Witness>,
}

/// What became of a value that was tried.
struct Outcome {
    /// The forms that it was read as.
    forms: Vec<Form>,
    is_refused: bool,
    has_keys: bool,
}

impl Survey {
    /// A table comes before those in it, whose emptiest witnesses are found by trying it.
    fn without_form(&self) -> impl Iterator<Item = (String, String)> + use<> {
        let keys = self
            .tables
            .iter()
            .flat_map(|(place, keys)| keys.iter().map(move |(key, forms)| (place, key, forms)));
        let open = keys.filter(|(.., forms)| forms.is_empty());
        open.map(|(place, key, _)| (place.clone(), key.clone())).collect::<Vec<_>>().into_iter()
    }

    fn place(&self, path: &str) -> String {
        let keys = path.split('.').filter_map(|key| key.split('[').next());
        let step = |(place, is_name): (String, bool), key: &str| {
            let forms = self.tables.get(&place).and_then(|keys| keys.get(key));
            let holds_names = !is_name && forms.is_some_and(|forms| forms.contains(&Form::Named));
            (if is_name { named(&place) } else { joined(&place, key) }, holds_names)
        };
        keys.fold((String::new(), false), step).0
    }

    /// Reads a document, notes the keys asked for, and tells what became of the value at `watched`.
    fn watch(&mut self, mut document: Value, watched: &str) -> Outcome {
        let mut sizes = BTreeMap::new();
        stamp(&mut document, "", &mut sizes);

        let outside = Outside::new("".as_ref(), &Default::default());
        let (problems, log) = watching(|| {
            expansion::expand(document.clone(), "".as_ref(), &outside, &Selection::default()).err()
        });
        let origins = problems
            .iter()
            .flat_map(|problems| problems.iter())
            .filter_map(|problem| problem.origin.as_ref());
        let is_within = |path: &str| {
            let owner = watched.trim_end_matches("[0]");
            path.strip_prefix(owner)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        let is_refused = origins.into_iter().any(|origin| is_within(&origin.source.name));
        let (mut outcome, document) =
            (Outcome { forms: Vec::new(), is_refused, has_keys: false }, Arc::new(document));
        for (path, seen) in log {
            match (seen, sizes.get(&path)) {
                (Seen::Read(form), _) if path == watched => outcome.forms.extend(form),
                (Seen::Key(key, form), Some(&size)) => {
                    outcome.has_keys |= path == watched;
                    let place = self.place(&path);
                    add(
                        self.tables
                            .entry(place.clone())
                            .or_default()
                            .entry(key.clone())
                            .or_default(),
                        form,
                    );
                    let key = (place, key);
                    if self.witnesses.get(&key).is_none_or(|known| size < known.size) {
                        self.witnesses
                            .insert(key, Witness { size, document: Arc::clone(&document), path });
                    }
                }
                _ => {}
            }
        }
        outcome
    }

    fn try_values(&mut self, place: &str, key: &str) -> Vec<Form> {
        let witness = &self.witnesses[&(place.into(), key.into())];
        let (document, path) = (Arc::clone(&witness.document), joined(&witness.path, key));
        let mut forms = self.forms_at(&document, &path, false);
        let items = self.forms_at(&document, &path, true);
        forms.extend((!items.is_empty()).then(|| Form::List(Form::Any(items).into())));
        forms
    }

    fn forms_at(&mut self, document: &Value, path: &str, in_list: bool) -> Vec<Form> {
        let mut found = Vec::new();
        for (text, form) in samples() {
            let (text, watched) = if in_list {
                (format!("[{text}]"), format!("{path}[0]"))
            } else {
                (text.into(), path.into())
            };
            let (mut document, value) =
                (document.clone(), Value::parse_argument(&source("", &text), 0));
            Path::parse(path, &value.origin)
                .expect("the probes have plain names")
                .set(&mut document, value);
            let Outcome { forms, is_refused, has_keys } = self.watch(document, &watched);
            if !forms.is_empty() {
                add(&mut found, forms);
            } else if has_keys {
                add(&mut found, [Form::Table]);
            } else if !is_refused {
                add(&mut found, [form]);
            }
        }
        let takes_any_text = found.contains(&Form::Text);
        found.retain(|form| !(takes_any_text && matches!(form, Form::Words(_))));
        found
    }
}

/// A value of each kind, with the form that it stands for if a reader takes it without saying how.
fn samples() -> [(&'static str, Form); 11] {
    [
        ("true", Form::Only(true.into())),
        ("false", Form::Only(false.into())),
        ("1", Form::Whole(0..=u32::MAX)),
        ("0.5", Form::Number),
        ("'forever'", Form::words(&[("forever", ())])),
        ("'1'", Form::Text),
        ("'1s'", Form::Text),
        ("'a = 1'", Form::Text),
        ("{}", Form::Map),
        ("{ 1 = 1 }", Form::Map),
        ("{ 1 = '1s' }", Form::Map),
    ]
}

fn add(known: &mut Vec<Form>, forms: impl IntoIterator<Item = Form>) {
    for form in forms {
        if !known.contains(&form) {
            known.push(form);
        }
    }
}
