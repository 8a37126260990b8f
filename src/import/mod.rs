//! From the files that define a real system to a scenario that runs.
//!
//! Templates, Terraform's JSON and the emulators' files all become resources in ARM's shape.
//! `services` makes entities of those, and `wiring` puts producers and consumers round them.

mod arm;
mod draft;
mod emulator;
mod fields;
mod host;
mod json;
pub mod names;
mod properties;
mod resource;
mod services;
mod terraform;
mod wiring;

use std::io::Read;
use std::path::Path;

use fields::Notes;
use host::Host;
use json::{Json, Lookup};

use crate::reading::{Problem, Problems};

/// Terraform's JSON holds a whole estate, several times over.
const LARGEST_FILE: u64 = 32 << 20;
const MOST_RESOURCES: usize = 5000;

pub struct Input {
    pub name: String,
    pub text: String,
}

pub struct Imported {
    pub scenario: String,
    /// How many things were left out or guessed. The scenario lists them.
    pub notes: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Template,
    Parameters,
    Terraform,
    Emulator,
    Host,
}

impl Input {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let (name, mut bytes) = (path.display().to_string(), Vec::new());
        std::fs::File::open(path)
            .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes))
            .map_err(|error| Problem::new(format!("cannot read {name}: {error}")))?;
        if bytes.len() as u64 > LARGEST_FILE {
            let limit = LARGEST_FILE >> 20;
            return Err(Problem::new(format!("{name} is over the limit of {limit} MB")));
        }
        Ok(Self { name, text: encoding_rs::UTF_8.decode(&bytes).0.into_owned() })
    }

    fn parse(&self) -> Result<(Format, Json), Problem> {
        let name = &self.name;
        let help = match Path::new(name).extension().and_then(|extension| extension.to_str()) {
            Some("bicep") => "compile it first: az bicep build --file FILE",
            Some("bicepparam") => "compile it first: az bicep build-params --file FILE",
            Some("tf" | "tfplan" | "tfstate") => "import what `terraform show -json` prints",
            _ => {
                "import reads JSON: ARM templates and their parameters, what `terraform show -json` prints, host.json and the emulators' Config.json"
            }
        };
        let document = json::parse(&self.text)
            .map_err(|why| Problem::new(format!("{name} is not JSON: {why}")).help(help))?;
        let has = |key| document.at(key).is_some();
        let format = if has("format_version") {
            Format::Terraform
        } else if has("UserConfig") {
            Format::Emulator
        } else if has("resources") && !has("terraform_version") {
            Format::Template
        } else if has("parameters") {
            Format::Parameters
        } else if host::recognises(&document) {
            Format::Host
        } else {
            return Err(
                Problem::new(format!("{name} is in no format that import knows")).help(help)
            );
        };
        Ok((format, document))
    }
}

pub fn import(inputs: &[Input]) -> Result<Imported, Problems> {
    let documents: Vec<_> = inputs.iter().map(Input::parse).collect::<Result<_, _>>()?;
    let (notes, mut resources, mut hosts) = (Notes::default(), Vec::new(), Vec::new());
    let parameters = documents.iter().filter(|(format, _)| *format == Format::Parameters);
    let parameters = arm::parameters(parameters.map(|(_, document)| document));
    for (Input { name, .. }, (format, document)) in inputs.iter().zip(&documents) {
        match format {
            Format::Template => resources.extend(
                arm::resources(document, &parameters, &notes)
                    .map_err(|why| Problem::new(format!("{name} {why}")))?,
            ),
            Format::Terraform => resources.extend(terraform::resources(document, &notes)),
            Format::Emulator => resources.extend(emulator::resources(document)),
            Format::Host => hosts.push(Host::read(name, document, &notes)),
            Format::Parameters => {}
        }
    }
    let templates = documents.iter().filter(|(format, _)| *format == Format::Template);
    arm::note_unused(&parameters, templates.map(|(_, template)| template), &notes);

    let names = inputs.iter().map(|input| input.name.as_str()).collect::<Vec<_>>().join(", ");
    let refusal = |why: String| {
        let lines =
            [format!("{names}: {why}")].into_iter().chain(notes.list().into_iter().take(10));
        Problem::new(Vec::from_iter(lines).join("\n"))
            .help("import the files that declare the queues, topics or hubs of one system")
    };
    if resources.len() > MOST_RESOURCES {
        return Err(refusal(format!(
            "there are over {MOST_RESOURCES} messaging resources, which is the limit"
        ))
        .into());
    }
    let draft =
        wiring::draft(services::read(&resources, &notes), &hosts, &notes).map_err(refusal)?;
    let scenario = draft.finish(&names, &notes)?;
    Ok(Imported { scenario, notes: notes.list().len() })
}
