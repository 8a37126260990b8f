//! Lays variants, sweeps and `--set` over a document, and reads each result as a design point.

use std::sync::Arc;

use super::path::Path;
use super::{MOST_SEEDS, Point, Scenario, Selection, parts};
use crate::kernel::Delay;
use crate::reading::{
    Context, Kind, Models, Origin, Outside, Problem, Problems, Source, Value, expected,
};

const MOST_POINTS: usize = 10_000;
/// In all points together.
const MOST_VALUES: usize = 2_000_000;
const USUAL_SEEDS: u32 = 100;
/// These belong to the file, and no variant or sweep may change them.
const FILE_KEYS: [&str; 4] = ["title", "description", "seeds", "variant"];

struct Variant {
    name: Option<String>,
    document: Value,
    axes: Vec<(Path, Vec<Value>)>,
}

pub fn expand(
    mut document: Value,
    file: &std::path::Path,
    outside: &Outside,
    selection: &Selection,
) -> Result<Scenario, Problems> {
    let context = Context::new(Models::new(None), outside);
    let mut sets: Vec<(Path, Value)> =
        selection.sets.iter().filter_map(|set| context.accept(parse_set(set))).collect();
    for (path, value) in sets.extract_if(.., |(path, _)| {
        FILE_KEYS.contains(&path.first_key()) || path.first_key() == "sweep"
    }) {
        context.accept(
            path.fits(&document)
                .then(|| path.set(&mut document, value))
                .ok_or_else(|| fits_nothing(&path)),
        );
    }

    let header = context.table(&document, "the scenario");
    let stem = || file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let mut scenario = Scenario {
        title: header.get("title").unwrap_or_else(stem),
        description: header.get("description"),
        seeds: header.count("seeds", 1..=MOST_SEEDS).unwrap_or(USUAL_SEEDS),
        points: Vec::new(),
        warnings: Vec::new(),
    };
    let overlays: Vec<(String, Value)> = header
        .tables("variant")
        .into_iter()
        .map(|(name, table)| (name.to_owned(), table.value.clone()))
        .collect();
    let mut base = document.clone();
    FILE_KEYS.iter().for_each(|key| _ = base.take(key));
    let most_points = MOST_POINTS.min(MOST_VALUES / size_of_value(&base));
    if overlays.len() > most_points {
        return Err(too_many_points(most_points, &overlays[most_points].1.key_origin).into());
    }
    let mut variants: Vec<Variant> = overlays
        .into_iter()
        .map(|overlay| variant(&context, base.clone(), Some(overlay)))
        .collect();
    if variants.is_empty() {
        variants.push(variant(&context, base, None));
    }
    fit_paths(&context, &mut variants, &sets);
    select(&context, &mut variants, &selection.variants);

    let mut problems = context.take_problems();
    let size = |variant: &Variant| {
        variant
            .axes
            .iter()
            .fold(1usize, |product, (_, values)| product.saturating_mul(values.len()))
    };
    let swept = |variant: &Variant| {
        variant
            .axes
            .iter()
            .filter_map(|(_, values)| values.iter().map(size_of_value).max())
            .sum::<usize>()
    };
    let largest = variants
        .iter()
        .map(|variant| size_of_value(&variant.document) + swept(variant))
        .max()
        .unwrap_or(1);
    let most_points = MOST_POINTS.min(MOST_VALUES / largest).max(variants.len());
    if variants.iter().map(size).fold(0, usize::saturating_add) > most_points {
        let first_axis = variants.iter().find_map(|variant| variant.axes.first());
        return Err(too_many_points(
            most_points,
            first_axis.map_or(&document.origin, |(path, _)| &path.origin),
        )
        .into());
    }
    for variant in &variants {
        for combination in 0..size(variant) {
            match read_point(variant, combination, &sets, outside, &mut scenario.warnings) {
                Ok(mut point) => {
                    // The points of a large sweep would otherwise each keep the same list.
                    if let Some(last) =
                        scenario.points.last().filter(|last| last.unstated == point.unstated)
                    {
                        point.unstated = Arc::clone(&last.unstated);
                    }
                    scenario.points.push(point);
                }
                Err(found) => {
                    found.into_iter().for_each(|problem| merge(&mut problems, problem, variant))
                }
            }
        }
    }
    problems
        .iter_mut()
        .filter(|problem| problem.variants.len() == variants.len())
        .for_each(|problem| problem.variants.clear());
    problems.sort_by_key(|problem| {
        problem.origin.as_ref().map(|origin| (origin.source.name.clone(), origin.span.start))
    });
    if problems.is_empty() { Ok(scenario) } else { Err(Problems(problems)) }
}

/// How many values it holds, counting long text as several.
fn size_of_value(value: &Value) -> usize {
    1 + match &value.kind {
        Kind::Table(entries) => {
            entries.iter().map(|(key, inner)| key.len() / 64 + size_of_value(inner)).sum()
        }
        Kind::List(items) => items.iter().map(size_of_value).sum(),
        Kind::Text(text) => text.len() / 64,
        _ => 0,
    }
}

fn too_many_points(most: usize, origin: &Origin) -> Problem {
    let limit = if most < MOST_POINTS { "the limit for so large a file" } else { "the limit" };
    Problem::new(format!("the scenario has over {most} design points, which is {limit}"))
        .at(origin)
        .help("sweep fewer values")
}

fn fits_nothing(path: &Path) -> Problem {
    Problem::new(format!("`{}` fits no variant", path.text))
        .at(&path.origin)
        .help("start with the kind and name of a part, as in consumer.writer.replicas; lists count from [0]")
}

fn parse_set(argument: &str) -> Result<(Path, Value), Problem> {
    let source = Arc::new(Source { name: "--set".into(), text: argument.to_owned() });
    let origin = |span| Origin { source: Arc::clone(&source), span };
    let (path, _) = argument.split_once('=').ok_or_else(|| {
        Problem::new("--set takes PATH=VALUE")
            .at(&origin(0..argument.len()))
            .help("write it like --set consumer.writer.replicas=4")
    })?;
    Ok((Path::parse(path, &origin(0..path.len()))?, Value::parse_argument(&source, path.len() + 1)))
}

fn variant(context: &Context, mut document: Value, overlay: Option<(String, Value)>) -> Variant {
    let name = overlay.map(|(name, mut overlay)| {
        for removed in overlay.take("remove").iter().flat_map(Value::items) {
            let path =
                removed.text().ok_or_else(|| expected("a path", "\"consumer.flow\"", removed));
            let path = context.accept(path.and_then(|path| Path::parse(path, &removed.origin)));
            if let Some(path) = path.filter(|path| !path.remove(&mut document)) {
                let problem =
                    Problem::new(format!("there is no `{}` to remove", path.text)).at(&path.origin);
                context.report(problem.help(
                    "name something that stands outside the variants, as in \"consumer.flow\"",
                ));
            }
        }
        document.overlay(overlay);
        name
    });
    let mut axes = Vec::new();
    document.take("sweep").into_iter().for_each(|sweep| read_axes(context, "", &sweep, &mut axes));
    Variant { name, document, axes }
}

/// A path written without quotes arrives as nested tables.
fn read_axes(context: &Context, path: &str, value: &Value, axes: &mut Vec<(Path, Vec<Value>)>) {
    match &value.kind {
        Kind::Table(entries) => {
            let joined =
                |key| if path.is_empty() { String::from(key) } else { format!("{path}.{key}") };
            entries.iter().for_each(|(key, inner)| read_axes(context, &joined(key), inner, axes));
        }
        Kind::List(values) if !values.is_empty() && !path.is_empty() => {
            axes.extend(
                context
                    .accept(Path::parse(path, &value.key_origin))
                    .map(|path| (path, values.clone())),
            );
        }
        _ => context.report(expected(
            "a path with a list of values",
            "\"sink.db.idempotent\" = [false, true], under [sweep]",
            value,
        )),
    }
}

/// Keeps each axis for the variants that have its part, unless a `--set` pins it.
fn fit_paths(context: &Context, variants: &mut [Variant], sets: &[(Path, Value)]) {
    let swept = variants.iter().flat_map(|variant| &variant.axes).map(|(path, _)| path);
    let mut seen = std::collections::BTreeSet::new();
    for path in
        swept.chain(sets.iter().map(|(path, _)| path)).filter(|path| seen.insert(&path.text))
    {
        if !variants.iter().any(|variant| path.fits(&variant.document)) {
            context.report(fits_nothing(path));
        }
    }
    for Variant { document, axes, .. } in variants {
        axes.retain(|(path, _)| {
            path.fits(document) && !sets.iter().any(|(set, _)| set.covers(path))
        });
    }
}

fn select(context: &Context, variants: &mut Vec<Variant>, wanted: &[String]) {
    let names: Vec<String> = variants.iter().filter_map(|variant| variant.name.clone()).collect();
    for name in wanted.iter().filter(|name| !names.contains(name)) {
        let problem = Problem::new(format!("there is no variant `{name}`"))
            .help("the scenario has no variants: leave --variant out");
        context.report(problem.suggest(name, &names));
    }
    variants.retain(|variant| {
        wanted.is_empty() || variant.name.as_ref().is_some_and(|name| wanted.contains(name))
    });
}

/// The last axis changes fastest.
fn read_point(
    variant: &Variant,
    mut combination: usize,
    sets: &[(Path, Value)],
    outside: &Outside,
    warnings: &mut Vec<String>,
) -> Result<Point, Vec<Problem>> {
    let mut chosen = Vec::new();
    for (path, values) in variant.axes.iter().rev() {
        chosen.insert(0, (path, &values[combination % values.len()]));
        combination /= values.len();
    }
    let mut document = variant.document.clone();
    for (path, value) in
        chosen.iter().copied().chain(sets.iter().map(|(path, value)| (path, value)))
    {
        if path.fits(&document) {
            path.set(&mut document, value.clone());
        }
    }
    let context = Context::new(Models::new(document.get("model")), outside);
    let Some((design, expectations, bounds)) = parts::read(&context, &document) else {
        return Err(context.take_problems());
    };
    for warning in context.warnings.take() {
        let warning =
            variant.name.as_ref().map_or(warning.clone(), |name| format!("{name}: {warning}"));
        warnings.extend((!warnings.contains(&warning)).then_some(warning));
    }
    let sweep =
        chosen.into_iter().map(|(path, value)| (path.text.clone(), value.to_toml())).collect();
    Ok(Point {
        variant: variant.name.clone(),
        sweep,
        design,
        expectations,
        bounds,
        models: context.models.used(),
        unstated: context.unstated.take().into(),
        document: document.to_table(),
        measured: measured(&context, &document),
        runtime: outside.runtime.clone(),
        folder: outside.folder.clone(),
    })
}

fn measured(context: &Context, value: &Value) -> Vec<(toml::Value, Delay)> {
    match &value.kind {
        Kind::Table(entries) if entries.contains_key("csv") && entries.contains_key("column") => {
            context.read(value).map(|times| (value.to_toml(), times)).into_iter().collect()
        }
        Kind::Table(entries) => {
            entries.values().flat_map(|inner| measured(context, inner)).collect()
        }
        Kind::List(items) => items.iter().flat_map(|inner| measured(context, inner)).collect(),
        _ => Vec::new(),
    }
}

/// A problem that several points share is told once.
fn merge(problems: &mut Vec<Problem>, problem: Problem, variant: &Variant) {
    const MOST_KEPT: usize = 500;
    let place = |problem: &Problem| {
        problem.origin.as_ref().map(|origin| (Arc::as_ptr(&origin.source), origin.span.clone()))
    };
    let known = problems
        .iter()
        .position(|other| other.message == problem.message && place(other) == place(&problem));
    if known.is_none() && problems.len() < MOST_KEPT {
        problems.push(Problem { variants: variant.name.iter().cloned().collect(), ..problem });
    } else if let Some((known, name)) = known.zip(variant.name.as_ref())
        && problems[known].variants.last() != Some(name)
    {
        problems[known].variants.push(name.clone());
    }
}
