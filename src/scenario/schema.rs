//! The JSON Schema of a scenario, made from what its readers ask for.

mod form;
mod survey;

use serde_json::{Map, Value as Json, json};

use crate::reading::{CATALOGUE, Form, joined};

pub fn schema() -> Json {
    let tables = survey::tables();
    let definition = |(place, keys): (&String, &survey::Keys)| {
        let property = |(key, forms): (&String, &Vec<Form>)| {
            (key.clone(), Form::Any(forms.clone()).schema(&joined(place, key)))
        };
        let known = keys.iter().filter(|(_, forms)| !forms.is_empty());
        (place.clone(), closed(known.map(property).collect()))
    };
    let mut definitions: Map<String, Json> = tables.iter().map(definition).collect();
    // The groups of an event hub are named tables without any key.
    for (place, keys) in &tables {
        for (key, _) in keys.iter().filter(|(_, forms)| forms.contains(&Form::Named)) {
            definitions
                .entry(form::named(&joined(place, key)))
                .or_insert_with(|| closed(Map::new()));
        }
    }
    let mut top = definitions.shift_remove("").expect("every reading begins at the top");
    definitions.insert("model".into(), overrides(""));
    top["properties"]["model"] = form::reference("model");

    // Variants and sweeps are laid over a document before any reader sees it.
    let axis = json!({ "anyOf": [{ "type": "array", "minItems": 1 }, form::reference("sweep")] });
    definitions.insert("sweep".into(), json!({ "type": "object", "additionalProperties": axis }));
    top["properties"]["sweep"] = form::reference("sweep");
    let shared = top["properties"].as_object().into_iter().flatten();
    let mut variant: Map<_, _> = shared
        .filter(|(key, _)| *key != "variant")
        .map(|(key, form)| (key.clone(), form.clone()))
        .collect();
    variant.insert(
        "remove".into(),
        Form::Any(vec![Form::Text, Form::List(Form::Text.into())]).schema(""),
    );
    definitions.insert(form::named("variant"), closed(variant));

    // Each time that was tried as a table has left a copy of the one definition that all share.
    let text = json!([top, definitions]).to_string();
    definitions.retain(|place, _| text.contains(&form::reference(place).to_string()));

    top["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    top["title"] = "A brokerlab scenario".into();
    top["definitions"] = definitions.into();
    top
}

/// No key is required, since a variant may supply it.
fn closed(properties: Map<String, Json>) -> Json {
    json!({ "type": "object", "additionalProperties": false, "properties": properties })
}

/// The values of `models/` under a path.
fn overrides(path: &str) -> Json {
    if let Some(entry) = CATALOGUE.entries.get(path) {
        let description = format!("{}: {}", entry.basis.name(), entry.note);
        return json!({ "default": entry.value.to_toml(), "description": description });
    }
    let keys = CATALOGUE.keys.get(path).into_iter().flatten();
    // Profiles inherit keys from one another, and a scenario can add its own.
    if keys.clone().any(|key| CATALOGUE.entries.contains_key(&format!("{path}.{key}.like"))) {
        return json!({ "type": "object", "additionalProperties": { "type": "object" } });
    }
    closed(keys.map(|key| (key.clone(), overrides(&joined(path, key)))).collect())
}
