//! What stands in for a key that is left out: a value of `models/`, or one of brokerlab's own.
//!
//! A reader gets each default through its table, which notes it for the report.

use super::catalogue::{Ground, assumed};
use super::reader::{Context, FromValue, Table, Unstated};
use super::value::Value;

/// For a default that is neither Azure's nor an SDK's, and needs no more words than its key.
pub const OUR_CHOICE: Ground = assumed("brokerlab's default");
const UNSET: Ground = assumed("off, or without a limit, unless it is set");

impl Context<'_> {
    pub fn model<T: FromValue>(&self, path: impl Into<String>) -> T {
        self.layered(&[path.into()])
    }

    /// The value of the first of the paths that has one.
    pub fn layered<T: FromValue>(&self, paths: &[String]) -> T {
        self.grounded(paths).0
    }

    /// Like [`Context::layered`], for a value that a default is worked out from.
    pub fn grounded<T: FromValue>(&self, paths: &[String]) -> (T, Ground) {
        self.grounded_with(paths, |value| self.read(value))
    }

    pub fn model_word<T: Clone>(&self, path: impl Into<String>, words: &[(&str, T)]) -> T {
        self.layered_with(&[path.into()], |value| self.word(value, words))
    }

    pub fn layered_with<T>(&self, paths: &[String], read: impl FnMut(&Value) -> Option<T>) -> T {
        self.grounded_with(paths, read).0
    }

    /// A bad override is reported, and the built-in value stands in for it.
    fn grounded_with<T>(
        &self,
        paths: &[String],
        mut read: impl FnMut(&Value) -> Option<T>,
    ) -> (T, Ground) {
        let mut candidates = self.models.candidates(paths).into_iter();
        candidates
            .find_map(|(value, ground)| Some((read(value)?, ground)))
            .unwrap_or_else(|| panic!("models/ has no valid {paths:?}"))
    }

    /// Whether a list of names in the models has this one.
    pub fn lists(&self, path: impl Into<String>, name: &str) -> bool {
        self.model::<Vec<String>>(path).iter().any(|other| other == name)
    }
}

impl Table<'_> {
    fn note(&self, key: &'static str, value: Option<toml::Value>, ground: Ground) {
        self.noted.borrow_mut().push(key);
        let unstated = self.path.clone().map(|table| Unstated { table, key, value, ground });
        self.context.unstated.borrow_mut().extend(unstated);
    }

    /// Passes on the value that a key takes by default.
    pub fn usual<T: Clone + Into<toml::Value>>(
        &self,
        key: &'static str,
        value: T,
        ground: Ground,
    ) -> T {
        self.note(key, Some(value.clone().into()), ground);
        value
    }

    pub fn get_or<T: FromValue + Clone + Into<toml::Value>>(
        &self,
        key: &'static str,
        usual: T,
        ground: Ground,
    ) -> T {
        self.get(key).unwrap_or_else(|| self.usual(key, usual, ground))
    }

    pub fn word_or<T: Clone>(
        &self,
        key: &'static str,
        words: &[(&str, T)],
        usual: &str,
        ground: Ground,
    ) -> T {
        self.word(key, words).unwrap_or_else(|| {
            let usual = self.usual(key, usual, ground);
            let found = words.iter().find(|(word, _)| *word == usual);
            found.expect("a default is one of the words").1.clone()
        })
    }

    /// The default of a key, from the first of these paths of the models that has a value.
    pub fn modelled<T: FromValue>(&self, key: &'static str, paths: &[String]) -> T {
        self.modelled_with(key, paths, |value| self.context.read(value))
    }

    pub fn modelled_with<T>(
        &self,
        key: &'static str,
        paths: &[String],
        read: impl Fn(&Value) -> Option<T>,
    ) -> T {
        let ((value, written), ground) =
            self.context.grounded_with(paths, |value| Some((read(value)?, value.to_toml())));
        self.note(key, Some(written), ground);
        value
    }

    pub fn get_or_modelled<T: FromValue>(&self, key: &'static str, paths: &[String]) -> T {
        self.get(key).unwrap_or_else(|| self.modelled(key, paths))
    }

    /// Notes each key that was asked for, and has neither a value nor a default.
    pub fn note_unset(&self) {
        for key in self.asked() {
            if self.value.get(key).is_none() && !self.noted.borrow().contains(&key) {
                self.note(key, None, UNSET);
            }
        }
    }
}
