//! Shorthands for loading and running scenarios, in process and through the binary.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use brokerlab::design::Metric;
use brokerlab::scenario::{Scenario, Selection};
use brokerlab::study::{self, Seeds};
use proptest::test_runner::{Config, RngSeed};
use serde::de::DeserializeOwned;
use tempfile::TempDir;

/// `PROPTEST_CASES` raises the number of cases for a longer search.
pub fn seeded(cases: u32) -> Config {
    let cases =
        if std::env::var_os("PROPTEST_CASES").is_some() { Config::default().cases } else { cases };
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn try_load(text: &str, sets: &[&str]) -> Result<Scenario, String> {
    let selection =
        Selection { sets: sets.iter().map(|&set| set.into()).collect(), ..Selection::default() };
    Scenario::parse(Path::new("test.toml"), text, &selection)
        .map_err(|problems| problems.to_string())
}

pub fn load(text: &str, sets: &[&str]) -> Scenario {
    try_load(text, sets).unwrap_or_else(|problems| panic!("{problems}"))
}

/// A scenario under `tests/` whose variants are cases. `keys` are theirs, and not the scenario's.
pub fn load_cases<Case: DeserializeOwned>(file: &str, keys: &[&str]) -> (Scenario, Vec<Case>) {
    let text = std::fs::read_to_string(project("tests").join(file)).unwrap();
    let (mut document, mut cases) = (text.parse::<toml::Table>().unwrap(), Vec::new());
    for (_, variant) in document["variant"].as_table_mut().unwrap() {
        cases.push(Case::deserialize(variant.clone()).unwrap());
        variant.as_table_mut().unwrap().retain(|key, _| !keys.contains(&key));
    }
    (load(&document.to_string(), &[]), cases)
}

pub fn seeds(count: u32) -> Seeds {
    Seeds { first: 1, count }
}

/// The mean of each metric over the seeds.
pub fn means<const N: usize>(scenario: &Scenario, count: u32, metrics: [Metric; N]) -> [f64; N] {
    let runs = study::run(scenario, seeds(count), &|_| {});
    metrics.map(|metric| runs.points[0].statistic(None, metric).mean().unwrap())
}

/// An empty folder to run the binary in.
pub struct Desk(pub TempDir);

pub struct Printed {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Desk {
    /// The scenario is saved as `s.toml`.
    pub fn with(scenario: impl AsRef<[u8]>) -> Self {
        let desk = Self(TempDir::new().unwrap());
        desk.write("s.toml", scenario);
        desk
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name))
            .unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Each file of a folder with its content, by name.
    pub fn files(&self, folder: &str) -> Vec<(String, String)> {
        let entries = std::fs::read_dir(self.0.path().join(folder)).unwrap();
        let mut names: Vec<String> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
            .into_iter()
            .map(|name| (name.clone(), self.read(&format!("{folder}/{name}"))))
            .collect()
    }

    pub fn run(&self, line: &str) -> Printed {
        let mut command = assert_cmd::cargo_bin_cmd!("brokerlab");
        let Output { status, stdout, stderr } =
            command.args(shlex::split(line).unwrap()).current_dir(self.0.path()).output().unwrap();
        let [out, err] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Printed { code: status.code().unwrap(), out, err }
    }
}

impl Printed {
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.out)
            .unwrap_or_else(|error| panic!("{error}: {}{}", self.out, self.err))
    }
}

/// One queue, one consumer and one sink, for `--set` to build on.
pub const QUEUE: &str = r#"
[producer.api]
to = "orders"
messages = 10

[service_bus.orders]

[consumer.writer]
from = "orders"
handler = [{ work = "1s" }, { write = "db" }]

[sink.db]
"#;

pub fn project(path: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn shell(desk: &Desk, line: &str) -> (i32, String) {
    let own = Path::new(env!("CARGO_BIN_EXE_brokerlab")).parent().unwrap().to_owned();
    let path = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths([own].into_iter().chain(std::env::split_paths(&path))).unwrap();
    let mut command = Command::new("sh");
    command
        .args(["-c", &format!("exec 2>&1; {line}")])
        .env("PATH", path)
        .current_dir(desk.0.path());
    // Under a hook, these would lead git to the project's own repository.
    ["GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"]
        .iter()
        .for_each(|name| _ = command.env_remove(name));
    let person =
        ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"];
    command.env("GIT_CONFIG_GLOBAL", "/dev/null").envs(person.map(|name| (name, "reader")));
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

pub fn files_under(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let all = paths
        .flat_map(|path| if path.is_dir() { files_under(&path, extension) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|own| own == extension)).collect()
}
