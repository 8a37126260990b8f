//! Checks the `[model]` table of a scenario.

use super::catalogue::{CATALOGUE, joined};
use super::models::PROFILED;
use super::problem::Problem;
use super::reader::Context;
use super::value::Value;

impl Context<'_> {
    /// Refuses overrides of values that do not exist.
    pub fn check_overrides(&self) {
        self.models
            .overrides
            .into_iter()
            .for_each(|overrides| self.check_overrides_under("", overrides));
    }

    fn check_overrides_under(&self, parent: &str, overrides: &Value) {
        let known: Vec<&str> = self
            .models
            .names(parent)
            .into_iter()
            .map(|(name, _)| name)
            .filter(|&name| name != "like")
            .collect();
        let is_added = !CATALOGUE.keys.contains_key(parent) && parent.split('.').count() == 2;
        let table = self.table(overrides, format!("`{}`", joined("model", parent)));
        for (key, value) in table
            .value
            .entries()
            .into_iter()
            .flatten()
            .filter(|(key, _)| !(is_added && *key == "like"))
        {
            let path = joined(parent, key);
            if !known.contains(&key.as_str()) {
                let problem =
                    Problem::new(format!("the models have no `{path}`")).at(&value.key_origin);
                self.report(match PROFILED.contains(&parent) {
                    true => problem.help(format!(
                        "to add it, say which it is `like`: one of {}",
                        known.join(", ")
                    )),
                    false => problem.suggest(key, &known),
                });
            } else if !self.models.lineage(&path).any(|path| CATALOGUE.entries.contains_key(&path))
            {
                self.check_overrides_under(&path, value);
            }
        }
    }
}
