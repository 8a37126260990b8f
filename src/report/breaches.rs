//! The traces of a run's broken expectations, as files and as stories.

use super::comparison::{claim, of_design};
use super::document::Block;
use super::folder::File;
use super::story::Story;
use crate::design::Metric;
use crate::study::{Breach, Runs, Trace};

/// More would bury the comparison. The rest can be replayed.
pub const MOST_STORIES: usize = 12;

/// Built from numbers and fixed words only, so no name can lead out of the folder.
pub fn stem(points: usize, point: usize, metric: Metric, sink: Option<usize>) -> String {
    let point = if points > 1 { format!("{}-", point + 1) } else { String::new() };
    format!(
        "{point}{}{}",
        metric.name(),
        sink.map(|sink| format!("-sink-{}", sink + 1)).unwrap_or_default()
    )
}

fn replay_command(file: &str, has_code: bool) -> Block {
    let file = shlex::try_quote(file).unwrap_or_default();
    let permission = if has_code { " --allow-exec" } else { "" };
    Block::Command(format!("brokerlab replay {file}{permission}"))
}

/// `stem` names the trace's file in `folder`.
pub fn told(title: String, trace: &Trace, folder: &str, stem: &str) -> Vec<Block> {
    let mut blocks = vec![Block::Heading(title)];
    let stage = trace.try_stage();
    if let Some(stage) = &stage {
        let story = Story::of_trace(stage, &trace.luck);
        blocks.push(Block::Chart(story.diagram(format!("{stem}-story.svg"))));
        blocks.extend(story.words());
    }
    let has_code = stage.is_some_and(|stage| stage.point.design.has_code());
    blocks.push(replay_command(&format!("{folder}/{stem}.json"), has_code));
    blocks
}

impl Breach {
    pub fn stem(&self, runs: &Runs) -> String {
        let expectation = &runs.points[self.point].point.expectations[self.expectation];
        format!(
            "broken-{}",
            stem(runs.points.len(), self.point, expectation.metric, expectation.sink)
        )
    }

    pub fn file(&self, runs: &Runs) -> File {
        File::new(format!("{}.json", self.stem(runs)), self.trace.to_json())
    }

    pub fn story(&self, runs: &Runs, folder: &str) -> Vec<Block> {
        let point = runs.points[self.point].point;
        let design = of_design(point, runs.points.len());
        told(
            format!("How {} breaks{design}", claim(point, &point.expectations[self.expectation])),
            &self.trace,
            folder,
            &self.stem(runs),
        )
    }
}
