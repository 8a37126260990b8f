//! `advise`.

use indicatif::ProgressBar;

use super::arguments::Advise;
use super::work::{in_parallel, save, seeds};
use super::{Error, print};
use crate::advice::{self, Request};
use crate::reading::{Problem, Problems, read_text};
use crate::study::{Progress, Verdict};

pub fn advise(arguments: &Advise) -> Result<Verdict, Error> {
    let (study, input) = (&arguments.study, &arguments.study.input);
    let scenario = input.load()?;
    // A diff must match the file byte for byte. One in UTF-16 can only be shown.
    let text = std::fs::read_to_string(&input.file)
        .or_else(|_| read_text(&input.file, u32::MAX.into()))
        .map_err(|why| Problems::from(Problem::new(why)))?;
    let seeds = seeds(study, &scenario)?;
    let selection = input.changes.selection();
    let advise = |progress: Progress| {
        let request = Request {
            file: &input.file,
            text: &text,
            selection: &selection,
            goal_of: arguments.goal_of.as_deref(),
            seeds,
            check_for: arguments.check_for,
            progress,
        };
        let render = if study.json { advice::json } else { advice::words };
        advice::advise(&scenario, &request)
            .map(|advice| (render(&advice, &study.folder()), advice.files(), advice.verdict))
    };
    let template = "{spinner} trying fixes: {human_pos} runs in {elapsed}";
    let (told, files, verdict) = in_parallel(study, ProgressBar::new_spinner(), template, advise)??;
    print(&told)?;
    save(study, "advise", &files)?;
    Ok(verdict)
}
