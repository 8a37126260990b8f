//! `import`.

use std::path::PathBuf;

use super::{Error, print, remark};
use crate::import::{self, Input};
use crate::reading::Problems;

pub fn import(files: &[PathBuf]) -> Result<(), Error> {
    let inputs: Result<Vec<Input>, _> = files.iter().map(|file| Input::read(file)).collect();
    let imported = import::import(&inputs.map_err(Problems::from)?)?;
    print(&imported.scenario)?;
    if imported.notes > 0 {
        remark(&format!(
            "note: the top of the scenario lists what was left out or assumed ({})",
            imported.notes
        ));
    }
    Ok(())
}
