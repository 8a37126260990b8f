//! Imports point up the table of folders in `docs/architecture.md`, so there is no cycle among them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::project;

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

/// The probes are tests, which drive a whole world.
fn sources(path: PathBuf) -> Vec<PathBuf> {
    match path.is_dir() {
        true if path.ends_with("services/probes") => Vec::new(),
        true => entries(&path).flat_map(sources).collect(),
        false => vec![path],
    }
}

#[test]
fn each_folder_imports_only_from_the_rows_above_it() {
    let page = fs::read_to_string(project("docs/architecture.md")).unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with("| Folder")).skip(2);
    let mut rows = BTreeMap::new();
    for (row, line) in table.take_while(|line| line.starts_with('|')).enumerate() {
        let folders = line.split('|').nth(1).unwrap().split('`').skip(1).step_by(2);
        rows.extend(folders.map(|folder| (folder, row)));
    }
    let folders = entries(&project("src")).filter(|path| path.is_dir());
    let mut folders: Vec<_> =
        folders.map(|path| path.file_name().unwrap().to_str().unwrap().to_owned()).collect();
    folders.sort();
    assert_eq!(folders, rows.keys().copied().collect::<Vec<_>>());

    for (&folder, &row) in &rows {
        for file in sources(project("src").join(folder)) {
            let text = fs::read_to_string(&file).unwrap();
            let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            for path in code.flat_map(|line| line.split("crate::").skip(1)) {
                let used = path.split(|letter: char| !letter.is_alphanumeric()).next().unwrap();
                let is_above = rows.get(used).is_some_and(|&other| other < row);
                let is_allowed = if folder == "engine" { used == "kernel" } else { is_above };
                assert!(used == folder || is_allowed, "{} uses crate::{path}", file.display());
            }
        }
    }
}
