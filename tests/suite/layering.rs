//! Imports point up the table of folders in `docs/architecture.md`, so there is no cycle among them.
//! A service or a fault is known to the rest only through its registration.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use brokerlab::{faults, services};

use crate::support::{files_under, project};

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn code(file: &Path) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    text.lines().filter(|line| !line.trim_start().starts_with("//")).map(Into::into).collect()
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
        for file in files_under(&project("src").join(folder), "rs") {
            for path in code(&file).iter().flat_map(|line| line.split("crate::").skip(1)) {
                let used = path.split(|letter: char| !letter.is_alphanumeric()).next().unwrap();
                let is_above = rows.get(used).is_some_and(|&other| other < row);
                let is_allowed = if folder == "engine" { used == "kernel" } else { is_above };
                assert!(used == folder || is_allowed, "{} uses crate::{path}", file.display());
            }
        }
    }
}

#[test]
fn only_its_registration_names_a_service_or_a_fault() {
    let folders = [
        ("src/services", &["mod", "kind", "shared"][..], services::KINDS.len()),
        ("src/faults", &["mod", "kind", "platform", "targets"], faults::KINDS.len()),
    ];
    for (folder, common, registered) in folders {
        let (folder, name) =
            (project(folder), |path: &Path| path.file_stem().unwrap().display().to_string());
        let members: Vec<_> =
            entries(&folder).filter(|path| !common.contains(&&*name(path))).collect();
        assert_eq!(members.len(), registered, "{members:?}");

        // Privacy keeps out the rest of the crate, so long as the registration exports none of them.
        for member in &members {
            let name = name(member);
            let paths = [
                format!("{name}::"),
                format!("::{name};"),
                format!("pub mod {name};"),
                format!(") mod {name};"),
            ];
            for file in files_under(&folder, "rs").iter().filter(|file| !file.starts_with(member)) {
                let is_registration =
                    |line: &str| *file == folder.join("mod.rs") && line.starts_with("    ");
                for line in code(file).iter().filter(|line| !is_registration(line)) {
                    assert!(
                        !paths.iter().any(|path| line.contains(path)),
                        "{} names {name}: {line}",
                        file.display()
                    );
                }
            }
        }
    }
}
