//! What a report says, apart from how it looks. All text in it is plain text.

use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", content = "content", rename_all = "snake_case")]
pub enum Block {
    Title(String),
    Heading(String),
    Finding(Cell),
    Paragraph(String),
    /// Small print under a table or chart.
    Note(String),
    List(Vec<String>),
    Table(Table),
    Chart(Chart),
    /// Narrow charts, side by side where there is room.
    Gallery(Vec<Chart>),
    /// Shown only when the reader opens it.
    Folded {
        summary: String,
        blocks: Vec<Block>,
    },
    Command(String),
    /// The source of a diagram, for pages that can draw it.
    Mermaid(String),
}

impl Block {
    pub fn folded(summary: impl Into<String>, blocks: impl IntoIterator<Item = Self>) -> Self {
        Self::Folded { summary: summary.into(), blocks: blocks.into_iter().collect() }
    }

    /// Those that it shows, folded or not. Markdown needs a file for each.
    pub fn into_charts(self) -> Vec<Chart> {
        match self {
            Self::Chart(chart) => vec![chart],
            Self::Gallery(charts) => charts,
            Self::Folded { blocks, .. } => blocks.into_iter().flat_map(Self::into_charts).collect(),
            _ => Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Chart {
    pub file: String,
    pub title: String,
    pub svg: String,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Cell>>,
    /// Whether a row makes sense without the headings, so that a phone can show it as a paragraph.
    pub stacks: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Column {
    pub name: String,
    pub numeric: bool,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Cell {
    pub text: String,
    pub tone: Tone,
    /// A path that Markdown links the text to. Never made from a scenario's text.
    pub link: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    #[default]
    Plain,
    Quiet,
    Good,
    Doubtful,
    Bad,
}

impl Tone {
    pub fn on(self, text: impl Into<String>) -> Cell {
        Cell { text: text.into(), tone: self, link: None }
    }
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Tone::Plain.on(text)
    }
}

impl Cell {
    pub fn linked(self, path: impl Into<String>) -> Self {
        Self { link: Some(path.into()), ..self }
    }
}

impl Table {
    pub fn text_columns(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.columns
            .extend(names.into_iter().map(|name| Column { name: name.into(), numeric: false }));
        self
    }

    pub fn number_columns(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.columns
            .extend(names.into_iter().map(|name| Column { name: name.into(), numeric: true }));
        self
    }

    pub fn rows(self, rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        Self { rows: rows.into_iter().collect(), ..self }
    }
}

/// Control characters in a name must not move the cursor or break a line or a file format.
pub fn printable(text: &str) -> String {
    let is_unfit = |letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}');
    text.chars().map(|letter| if is_unfit(letter) { ' ' } else { letter }).collect()
}
