//! `init`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use super::{Error, print};
use crate::reading::{Problem, Problems};

/// A path under `experiments/`, and the text.
type Shipped = (&'static str, &'static str);

const SHIPPED: &[Shipped] = include!(concat!(env!("OUT_DIR"), "/experiments.rs"));
const STARTER: Shipped = ("scenario.toml", include_str!("starter.toml"));

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn experiments() -> impl Iterator<Item = (&'static str, Shipped)> {
    SHIPPED.iter().filter_map(|&(path, text)| Some((path.strip_suffix(".toml")?, (path, text))))
}

pub fn list() -> String {
    let width = experiments().map(|(name, _)| name.len()).max().unwrap_or(0);
    let line = |(name, (_, text)): (&str, Shipped)| {
        let document: toml::Table = text.parse().unwrap_or_default();
        format!(
            "{name:width$}  {}\n",
            document.get("title").and_then(toml::Value::as_str).unwrap_or_default()
        )
    };
    experiments().map(line).collect()
}

/// The folder that an experiment stands in may be left out of its name.
fn find(name: &str) -> Result<Shipped, Problem> {
    let wanted = name.trim_end_matches(".toml").to_lowercase().replace(['_', ' '], "-");
    let by = |form: fn(&str) -> &str| {
        experiments().find(|(name, _)| form(name).replace('_', "-") == wanted)
    };
    by(|name| name).or_else(|| by(file_name)).map(|(_, found)| found).ok_or_else(|| {
        let names: Vec<&str> = experiments().map(|(name, _)| file_name(name)).collect();
        Problem::new(format!("there is no experiment `{name}`; `brokerlab init --list` shows them"))
            .suggest(&wanted, &names)
    })
}

pub fn write(name: Option<&str>) -> Result<(), Error> {
    let (path, text) = name.map_or(Ok(STARTER), find).map_err(Problems::from)?;
    let (folder, scenario) = path.split_at(path.len() - file_name(path).len());
    let beside =
        SHIPPED.iter().filter_map(|&(path, data)| Some((path.strip_prefix(folder)?, data)));
    let mut files: Vec<Shipped> =
        beside.filter(|(name, _)| name.ends_with(".csv") && text.contains(name)).collect();
    // Two experiments may share their measured times.
    files.retain(|(name, data)| !fs::read(name).is_ok_and(|there| there == data.as_bytes()));
    files.push((scenario, text));
    if let Some((name, _)) =
        files.iter().find(|(name, _)| Path::new(name).symlink_metadata().is_ok())
    {
        let problem = Problem::new(format!("{name} exists already"))
            .help("move it, or run init in another folder");
        return Err(Problems::from(problem).into());
    }
    for (name, text) in files {
        create(Path::new(name), text)
            .map_err(|source| Error::Unwritable { path: name.into(), source })?;
    }
    Ok(print(&format!("Wrote {scenario}. Next: brokerlab run {scenario}\n"))?)
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::create_new(path)?.write_all(text.as_bytes()).inspect_err(|_| _ = fs::remove_file(path))
}
