//! Arranges blocks so that a page stays readable, however much there is to say.

use super::charts::Gallery;
use super::document::{Block, Table};
use super::folder::File;
use super::numbers::{amount, counted};
use super::{html, markdown};

/// A longer table is folded away, so that the charts after it can be found.
const MOST_OPEN_ROWS: usize = 20;
const MOST_OPEN_CHARTS: usize = 6;

/// Nothing, if there is nothing to put under the heading.
pub fn section(heading: &str, blocks: impl IntoIterator<Item = Block>) -> Vec<Block> {
    let mut blocks: Vec<Block> = blocks.into_iter().collect();
    if !blocks.is_empty() {
        blocks.insert(0, Block::Heading(heading.into()));
    }
    blocks
}

pub fn filled(table: Table) -> Option<Table> {
    (!table.rows.is_empty()).then_some(table)
}

pub fn open_if_short(summary: &str, table: Table) -> Block {
    match table.rows.len() {
        ..=MOST_OPEN_ROWS => Block::Table(table),
        rows => {
            Block::folded(format!("{summary} ({})", counted(rows, "row")), [Block::Table(table)])
        }
    }
}

pub fn gallery(Gallery { mut charts, notes }: Gallery) -> Vec<Block> {
    if charts.is_empty() {
        return Vec::new();
    }
    let rest = (charts.len() > MOST_OPEN_CHARTS + 2).then(|| {
        let rest = charts.split_off(MOST_OPEN_CHARTS);
        Block::folded(format!("{} more", rest.len()), [Block::Gallery(rest)])
    });
    [Block::Gallery(charts)]
        .into_iter()
        .chain(rest)
        .chain(notes.into_iter().map(Block::Note))
        .collect()
}

/// Cuts each table and list to `most` lines. `remark` follows the number of those left out.
pub fn abridged(blocks: Vec<Block>, most: usize, remark: &str) -> Vec<Block> {
    let cut = |mut block: Block| {
        let lines = match &mut block {
            Block::Table(table) => table.rows.drain(most.min(table.rows.len())..).count(),
            Block::List(items) => items.drain(most.min(items.len())..).count(),
            Block::Folded { blocks, .. } => {
                *blocks = abridged(std::mem::take(blocks), most, remark);
                0
            }
            _ => 0,
        };
        let note = (lines > 0).then(|| format!("And {} more. {remark}", amount(lines as f64)));
        [block].into_iter().chain(note.map(Block::Note))
    };
    blocks.into_iter().flat_map(cut).collect()
}

/// The page as HTML and as Markdown, and the charts that the Markdown refers to.
pub fn files(title: &str, blocks: Vec<Block>, html_name: &str, markdown_name: &str) -> Vec<File> {
    let pages = [
        File::new(html_name, html::render(title, &blocks)),
        File::new(markdown_name, markdown::render(&blocks)),
    ];
    let charts = blocks.into_iter().flat_map(Block::into_charts);
    pages.into_iter().chain(charts.map(|chart| File::new(chart.file, chart.svg))).collect()
}
