//! A scenario in the making, as tables of settings with comments.

use std::ops::Range;
use std::path::Path;

use super::fields::Notes;
use super::json::shown;
use super::properties;
use crate::reading::Problems;
use crate::scenario::{Scenario, Selection};

pub const PLACEHOLDER: &str = "PLACEHOLDER";
const WIDTH: usize = 100;
/// Leaving out one refused setting can bring out another.
const MOST_ROUNDS: usize = 12;

#[derive(Clone)]
struct Setting {
    key: &'static str,
    value: toml::Value,
    comment: String,
}

#[derive(Clone, Default)]
pub struct Settings(Vec<Setting>);

impl Settings {
    pub fn set(&mut self, key: &'static str, value: Option<impl Into<toml::Value>>) {
        if let Some(value) = value {
            self.explain(key, value, "");
        }
    }

    pub fn explain(&mut self, key: &'static str, value: impl Into<toml::Value>, comment: &str) {
        self.remove(key);
        self.0.push(Setting { key, value: value.into(), comment: comment.into() });
    }

    pub fn remove(&mut self, key: &str) {
        self.0.retain(|setting| setting.key != key);
    }

    pub fn guess(&mut self, key: &'static str, value: impl Into<toml::Value>, what: &str) {
        self.explain(key, value, &format!("{PLACEHOLDER}: {what}"));
    }

    pub fn get(&self, key: &str) -> Option<&toml::Value> {
        self.0.iter().find(|setting| setting.key == key).map(|setting| &setting.value)
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.get(key) == Some(&true.into())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn extend(&mut self, other: &Self) {
        other
            .0
            .iter()
            .for_each(|setting| self.explain(setting.key, setting.value.clone(), &setting.comment));
    }
}

pub struct Section {
    pub path: Vec<String>,
    pub comment: String,
    pub settings: Settings,
}

#[derive(Default)]
pub struct Draft(Vec<Section>);

/// Where a section, or one of its settings, stands in the text.
type Place = (Range<usize>, usize, Option<&'static str>);

impl Draft {
    pub fn add(&mut self, path: &[&str], comment: &str, settings: Settings) {
        let path = path.iter().map(|&key| key.into()).collect();
        self.0.push(Section { path, comment: comment.into(), settings });
    }

    /// The scenario's own reader judges the draft, and what it refuses moves to the notes.
    pub fn finish(mut self, sources: &str, notes: &Notes) -> Result<String, Problems> {
        let mut round = 0;
        let scenario = loop {
            let (text, places) = self.render();
            match Scenario::parse(Path::new("the imported scenario"), &text, &Selection::default())
            {
                Ok(scenario) => break scenario,
                Err(problems)
                    if round < MOST_ROUNDS && self.leave_out(&problems, &places, notes) =>
                {
                    round += 1
                }
                Err(problems) => return Err(problems),
            }
        };
        let design = &scenario.points[0].design;
        let producers = self.0.iter_mut().filter(|section| section.path[0] == "producer");
        for (section, producer) in producers.zip(&design.producers) {
            let values = properties::for_filters(design, producer.to);
            if !values.is_empty() {
                section.settings.guess("properties", values, "values that the filters ask for");
            }
        }
        let text = heading(sources, notes) + &self.render().0;
        Scenario::parse(Path::new("the imported scenario"), &text, &Selection::default())?;
        Ok(text)
    }

    fn leave_out(&mut self, problems: &Problems, places: &[Place], notes: &Notes) -> bool {
        let mut has_changed = false;
        for problem in problems.iter() {
            let start = problem.origin.as_ref().map(|origin| origin.span.start);
            let place =
                places.iter().find(|(span, ..)| start.is_some_and(|start| span.contains(&start)));
            let Some(&(_, section, key)) = place else { continue };
            let section = &mut self.0[section];
            let (header, help) = (section.header(), problem.help.as_deref().unwrap_or_default());
            // Nothing reads a subscription whose reader has been left out.
            let is_orphan = key.is_none() && section.path.len() == 4;
            for gone in
                section.settings.0.extract_if(.., |setting| is_orphan || Some(setting.key) == key)
            {
                notes.add(format!(
                    "{header} is without {} = {}: {} ({help}).",
                    gone.key, gone.value, problem.message
                ));
                has_changed = true;
            }
        }
        self.0.retain(|section| section.path.len() < 4 || !section.settings.is_empty());
        has_changed
    }

    fn render(&self) -> (String, Vec<Place>) {
        let (mut text, mut places) = (String::new(), Vec::new());
        for (position, section) in self.0.iter().enumerate() {
            text += &format!("\n{}", comment("", &section.comment));
            let settings = section.settings.0.iter().map(|Setting { key, value, comment }| {
                let remark = if comment.is_empty() {
                    String::new()
                } else {
                    format!(" # {}", one_line(comment))
                };
                (Some(*key), format!("{key} = {value}{remark}\n"))
            });
            for (key, line) in [(None, section.header() + "\n")].into_iter().chain(settings) {
                places.push((text.len()..text.len() + line.len(), position, key));
                text += &line;
            }
        }
        (text, places)
    }
}

impl Section {
    fn header(&self) -> String {
        let keys: Vec<String> =
            self.path.iter().map(|key| toml_edit::Key::new(key).to_string()).collect();
        format!("[{}]", keys.join("."))
    }
}

fn heading(sources: &str, notes: &Notes) -> String {
    let mut text = comment("", &format!("Imported from {sources}."));
    text += &comment(
        "",
        &format!(
            "No such file holds the load or what the handlers do. Put your own values wherever it says {PLACEHOLDER}."
        ),
    );
    let notes = notes.list();
    if !notes.is_empty() {
        text += "#\n# Left out or assumed:\n";
        text.extend(notes.iter().map(|note| comment("- ", note)));
    }
    text
}

fn one_line(text: &str) -> String {
    shown(text).replace(char::is_control, " ")
}

fn comment(bullet: &str, text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    let (first, others) = (format!("# {bullet}"), format!("# {}", " ".repeat(bullet.len())));
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(&first)
        .subsequent_indent(&others)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&one_line(text), options) + "\n"
}
