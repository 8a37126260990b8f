//! What is wrong with the input, and where.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

/// A file, or the text of one `--set`.
#[derive(Debug, PartialEq, Eq)]
pub struct Source {
    pub name: String,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub source: Arc<Source>,
    pub span: Range<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub message: String,
    pub origin: Option<Origin>,
    pub help: Option<String>,
    pub variants: Vec<String>,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), origin: None, help: None, variants: Vec::new() }
    }

    pub fn at(self, origin: &Origin) -> Self {
        Self { origin: Some(origin.clone()), ..self }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Helps with the nearest of the names that would have been right, or else lists them.
    pub fn suggest(self, written: &str, known: &[impl AsRef<str>]) -> Self {
        let known = known.iter().map(AsRef::as_ref);
        let likeness =
            |name: &str| strsim::jaro_winkler(&written.to_lowercase(), &name.to_lowercase());
        match known.clone().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            Some(nearest) if likeness(nearest) > 0.82 => {
                self.help(format!("did you mean `{nearest}`?"))
            }
            Some(_) => {
                self.help(format!("use one of: {}", known.take(30).collect::<Vec<_>>().join(", ")))
            }
            None => self,
        }
    }

    fn group(&self) -> Group<'_> {
        let mut group = Group::with_title(Level::ERROR.primary_title(&self.message));
        if let Some(Origin { source, span }) = &self.origin {
            let first_line = source.text[span.clone()].lines().next().unwrap_or_default();
            let marked = AnnotationKind::Primary.span(span.start..span.start + first_line.len());
            group =
                group.element(Snippet::source(&source.text).path(&source.name).annotation(marked));
        }
        let variants = (!self.variants.is_empty())
            .then(|| format!("in variant \"{}\"", self.variants.join("\", \"")));
        group
            .elements(variants.map(|note| Level::NOTE.message(note)))
            .elements(self.help.as_ref().map(|help| Level::HELP.message(help)))
    }
}

/// Everything that is wrong with a scenario, each with its place and what to do about it.
#[derive(Clone, Debug)]
pub struct Problems(pub(crate) Vec<Problem>);

impl Problems {
    const MOST_SHOWN: usize = 20;

    pub fn iter(&self) -> impl Iterator<Item = &Problem> {
        self.0.iter()
    }

    pub fn render(&self, colour: bool) -> String {
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        let mut shown: Vec<String> = self
            .0
            .iter()
            .take(Self::MOST_SHOWN)
            .map(|problem| renderer.render(&[problem.group()]))
            .collect();
        if self.0.len() > shown.len() {
            shown.push(format!("and {} more", self.0.len() - shown.len()));
        }
        shown.join("\n\n")
    }
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

impl std::error::Error for Problems {}
