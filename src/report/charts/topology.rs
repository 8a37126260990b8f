//! A design as a picture. Each part has a row, and arrows that skip rows run down the side, so
//! that nothing overlaps whatever the wiring.

use indexmap::IndexSet;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::Gallery;
use super::canvas::{
    Area, BLUE, COLOURS, Drawn, LETTER_WIDTH, PANEL_WIDTH, Pixel, QUIET, VERMILION, fill, panel,
    shortened, stroke, width_of, write, write_bold,
};
use super::outline::{Id, Outline, Part};
use crate::report::comparison::variants;
use crate::report::document::Chart;
use crate::study::Runs;

const MOST_PICTURES: usize = 16;
const MOST_PARTS: usize = 24;
const BOX_HEIGHT: i32 = 42;
const ROW_HEIGHT: i32 = 66;
const PAPER: RGBColor = RGBColor(240, 243, 247);

/// Each part comes before those that it leads to, and chains stay together.
fn in_order(outline: &Outline) -> Vec<&Part> {
    fn visit(outline: &Outline, id: Id, seen: &mut IndexSet<Id>, finished: &mut Vec<Id>) {
        if seen.insert(id) {
            for arrow in outline.arrows.iter().rev().filter(|arrow| arrow.from == id) {
                visit(outline, arrow.to, seen, finished);
            }
            finished.push(id);
        }
    }
    let (mut seen, mut finished) = (IndexSet::new(), Vec::new());
    let producers = outline.parts.iter().rev().filter(|part| matches!(part.id, Id::Producer(_)));
    producers
        .chain(&outline.parts)
        .for_each(|part| visit(outline, part.id, &mut seen, &mut finished));
    finished
        .iter()
        .rev()
        .filter_map(|&id| outline.parts.iter().find(|part| part.id == id))
        .collect()
}

fn top_of(row: usize) -> i32 {
    4 + ROW_HEIGHT * row as i32
}

fn letters(width: i32) -> usize {
    (width / LETTER_WIDTH as i32).max(4) as usize
}

fn draw_part(area: &Area, part: &Part, top: i32, right: i32) -> Drawn {
    let colour = match part.id {
        Id::Producer(_) => QUIET,
        Id::Service(_) => BLUE,
        Id::Consumer(_) => COLOURS[2],
        Id::Sink(_) => COLOURS[1],
    };
    fill(area, (4, top), (right, top + BOX_HEIGHT), PAPER)?;
    fill(area, (4, top), (9, top + BOX_HEIGHT), colour)?;
    let mut room = right - 28;
    if !part.faults.is_empty() {
        let verbs: Vec<&str> = part.faults.iter().copied().collect();
        let faults = shortened(&format!("fault: {}", verbs.join(", ")), letters(room * 2 / 3));
        write(area, &faults, (right - 8, top + 13), HPos::Right, VERMILION)?;
        room -= width_of(&faults);
    }
    write_bold(area, &shortened(&part.name, letters(room * 3 / 4)), (18, top + 13))?;
    let details = shortened(&part.details.join(", "), letters(right - 10));
    write(area, &details, (18, top + 30), HPos::Left, QUIET)
}

/// Its last stretch runs down or to the left.
fn draw_arrow(area: &Area, path: &[Pixel]) -> Drawn {
    let [.., before, (x, y)] = *path else { return Ok(()) };
    let head = if before.0 == x {
        [(x, y), (x - 4, y - 8), (x + 4, y - 8)]
    } else {
        [(x, y), (x + 8, y - 4), (x + 8, y + 4)]
    };
    stroke(area, path, QUIET)?;
    area.draw(&Polygon::new(head, QUIET.filled()))
}

fn picture(file: String, title: &str, outline: &Outline) -> Chart {
    let parts = in_order(outline);
    let row_of = |id| parts.iter().position(|part| part.id == id).unwrap_or(0);
    let links: IndexSet<_> =
        outline.arrows.iter().map(|arrow| (row_of(arrow.from), row_of(arrow.to))).collect();
    let mut detours: Vec<_> = links.iter().filter(|(from, to)| from + 1 != *to).collect();
    detours.sort_by_key(|(from, to)| from.abs_diff(*to));
    let lane_width = (120 / detours.len().max(1) as i32).clamp(1, 12);
    let right = PANEL_WIDTH - 16 - lane_width * detours.len() as i32;
    panel(file, title, &[], top_of(parts.len()) - 16, |area| {
        for (row, part) in parts.iter().enumerate() {
            let top = top_of(row);
            draw_part(area, part, top, right)?;
            // The gap above a part names what arrives there: from above on the left, else on the right.
            for (is_direct, x, side) in [(true, 52, HPos::Left), (false, right, HPos::Right)] {
                let arriving = outline.arrows.iter().filter(|arrow| {
                    arrow.to == part.id
                        && (row_of(arrow.from) + 1 == row) == is_direct
                        && !arrow.label.is_empty()
                });
                let labels: Vec<&str> = arriving.map(|arrow| arrow.label.as_str()).collect();
                if !labels.is_empty() {
                    let text = shortened(&labels.join("; "), letters((right - 44) / 2));
                    write(area, &text, (x, top - 12), side, QUIET)?;
                }
            }
            if links.contains(&(row.wrapping_sub(1), row)) {
                draw_arrow(area, &[(40, top - ROW_HEIGHT + BOX_HEIGHT), (40, top)])?;
            }
        }
        (1..).zip(&detours).try_for_each(|(lane, &&(from, to))| {
            let (x, leaves, arrives) =
                (right + 8 + lane_width * lane, top_of(from) + 30, top_of(to) + 12);
            draw_arrow(area, &[(right, leaves), (x, leaves), (x, arrives), (right, arrives)])
        })
    })
}

/// Variants that look the same share a picture.
pub fn draw(runs: &Runs, gallery: &mut Gallery) {
    let mut pictures: Vec<(Vec<&str>, Outline)> = Vec::new();
    for points in variants(runs) {
        let outlines = points.iter().map(|point| Outline::of(point.point));
        let Some(outline) = outlines.reduce(Outline::shared_with) else { continue };
        match pictures.iter().position(|(_, other)| *other == outline) {
            Some(same) => pictures[same].0.push(points[0].point.variant_name()),
            None if pictures.len() == MOST_PICTURES || outline.parts.len() > MOST_PARTS => {}
            None => pictures.push((vec![points[0].point.variant_name()], outline)),
        }
    }
    let all = variants(runs).count();
    let title = |names: &[&str]| match names.len() {
        1 if all == 1 && runs.points[0].point.variant.is_none() => "The design".into(),
        count @ 2.. if count == all => "Every design".into(),
        count @ 4.. => format!("{}, and {} that look the same", names[0], count - 1),
        _ => names.join("; "),
    };
    for (number, (names, outline)) in (1..).zip(&pictures) {
        gallery.charts.push(picture(format!("topology-{number}.svg"), &title(names), outline));
    }
}
