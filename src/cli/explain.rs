//! `explain` and `replay`, which tell one run.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::arguments::{Changes, Input, Telling};
use super::{Error, print, remark, unless_closed, write_file};
use crate::design::{Message, Plan};
use crate::reading::{Problem, Problems};
use crate::report::document::Tone;
use crate::report::story::Story;
use crate::report::{Block, HistoryCsv, Row, terminal};
use crate::study::{self, Account, Focus, Luck, Played, Stage, Trace, Verdict};

fn named_message(plan: &Plan, name: &str) -> Result<Message, Problems> {
    plan.message_named(name).ok_or_else(|| {
        let ranges: Vec<String> = plan
            .design
            .producers
            .iter()
            .map(|spec| {
                format!(
                    "{0}/{1} to {0}/{2}",
                    spec.name,
                    spec.number(0),
                    spec.number(spec.messages - 1)
                )
            })
            .collect();
        Problem::new(format!("there is no message `{name}`"))
            .help(format!("the messages are among {}", ranges.join(", and ")))
            .into()
    })
}

fn print_history(stage: &Stage, luck: &Luck, message: Option<Message>) -> io::Result<Played> {
    let (mut output, mut written) = (BufWriter::new(io::stdout().lock()), Ok(()));
    let mut csv = HistoryCsv::new(&mut output)?;
    let take = &mut |line: study::Line| {
        let row = written.as_ref().ok().and_then(|()| Row::new(&stage.world.plan, &line));
        if let Some(row) = row.filter(|row| {
            message.is_none() || line.message() == message || row.event.starts_with("fault")
        }) {
            written = csv.write(&row);
        }
    };
    let played = stage.play(luck, take, &mut |_| {});
    unless_closed(written.and_then(|()| csv.finish()).and_then(|()| output.flush()))
        .map(|()| played)
}

/// Prints the run in the form asked for. `conclude` says what follows a story in words.
fn tell(
    stage: &Stage,
    luck: &Luck,
    focus: Focus,
    telling: &Telling,
    title: String,
    conclude: impl FnOnce(&Account, &Story) -> Vec<Block>,
) -> Result<Played, Error> {
    let message =
        telling.message.as_ref().map(|name| named_message(&stage.world.plan, name)).transpose()?;
    let played = if telling.csv {
        print_history(stage, luck, message)?
    } else {
        let account = Account::of(stage, luck, message.map_or(focus, Focus::Message));
        let story = Story::new(&stage.world.plan, &account);
        let blocks =
            [vec![Block::Title(title)], story.words(), conclude(&account, &story)].concat();
        stage.point.vouch()?;
        print(&if telling.mermaid { story.mermaid() } else { terminal::render(&blocks) })?;
        telling.svg.iter().try_for_each(|file| write_file(file, &story.diagram("").svg))?;
        account.played
    };
    stage.point.vouch()?;
    played
        .books
        .as_ref()
        .err()
        .into_iter()
        .for_each(|why| remark(&format!("inconclusive: the run was stopped, because {why}")));
    Ok(played)
}

pub fn explain(input: &Input, telling: &Telling) -> Result<Verdict, Error> {
    let mut scenario = input.load()?;
    if scenario.points.len() > 1 {
        let (label, count) = (scenario.points[0].label(), scenario.points.len());
        remark(&format!(
            "note: this is \"{label}\", the first of {count} design points; pick another with --variant and --set"
        ));
    }
    let stage = Stage::new(scenario.points.swap_remove(0));
    let conclude = |account: &Account, _: &Story| {
        let is_part = telling.message.is_none()
            && (account.messages.len() as u64) < stage.point.design.messages();
        let books = account.played.books.as_ref().ok().filter(|_| is_part);
        books
            .map(|books| Block::Paragraph(crate::report::story::totals(books)))
            .into_iter()
            .collect()
    };
    let played = tell(
        &stage,
        &Luck::Seed(input.seed),
        Focus::Anomalies,
        telling,
        format!("{}, seed {}", scenario.title, input.seed),
        conclude,
    )?;
    Ok(if played.books.is_ok() { Verdict::Pass } else { Verdict::Inconclusive })
}

pub fn replay(file: &Path, changes: &Changes, telling: &Telling) -> Result<Verdict, Error> {
    let trace = Trace { runtime: changes.runtime(), ..Trace::load(file)? };
    if let Some(name) = changes
        .variants
        .iter()
        .find(|name| trace.label != **name && !trace.label.starts_with(&format!("{name}, ")))
    {
        return Err(Problems::from(
            Problem::new(format!("the trace is of \"{}\", not of `{name}`", trace.label))
                .help("a trace has one design: leave --variant out"),
        )
        .into());
    }
    let name = format!("the scenario in {}", file.display());
    let (original, stage) =
        (trace.original_stage(Path::new(&name))?, trace.stage(Path::new(&name), &changes.sets)?);

    let conclude = |account: &Account, story: &Story| {
        let before = (!changes.sets.is_empty() && telling.message.is_none()).then(|| {
            Story::new(
                &original.world.plan,
                &Account::of(&original, &trace.luck, Story::focus(&original)),
            )
        });
        let claim = stage
            .expectation()
            .map(|expectation| crate::report::claim(&stage.point, expectation))
            .unwrap_or_default();
        let finding = match stage.verdict(&account.played) {
            Verdict::Fail => Tone::Bad.on(format!("The violation shows: {claim} is broken.")),
            Verdict::Pass => Tone::Good.on(format!("The violation does not show: {claim} is met in this run. Only check can tell that it always is.")),
            Verdict::Inconclusive => Tone::Doubtful.on("Inconclusive."),
        };
        let divergence = story.divergence(before.as_ref(), &account.played.unused);
        divergence.into_iter().map(Block::Paragraph).chain([Block::Finding(finding)]).collect()
    };
    let played = tell(
        &stage,
        &trace.luck,
        Story::focus(&stage),
        telling,
        format!("Replay of {}", file.display()),
        conclude,
    )?;
    Ok(stage.verdict(&played))
}
