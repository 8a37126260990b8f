//! The command line.

mod advise;
mod arguments;
mod check;
mod explain;
mod import;
mod init;
mod run;
mod shards;
mod work;

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use arguments::{Arguments, Command};
use clap::{CommandFactory, Parser};

use crate::reading::Problems;
use crate::scenario::schema::schema;
use crate::study::Verdict;

const BAD_INPUT: u8 = 2;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{}", .0.render(true))]
    Input(#[from] Problems),
    #[error("error: cannot write to {}: {source}", path.display())]
    Unwritable { path: PathBuf, source: io::Error },
    #[error("error: cannot write the output: {0}")]
    Output(#[from] io::Error),
    #[error("error: cannot start the threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

/// A reader that has seen enough, such as `head`, is no error and must not change the exit code.
fn unless_closed(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

fn print(text: &str) -> io::Result<()> {
    unless_closed(anstream::stdout().write_all(text.as_bytes()))
}

/// For a file that the user has named.
fn write_file(file: &Path, text: &str) -> Result<(), Error> {
    std::fs::write(file, text).map_err(|source| Error::Unwritable { path: file.into(), source })
}

fn remark(text: &str) {
    // There is nowhere left to report a failure to.
    let _ = writeln!(anstream::stderr(), "{text}");
}

fn completions(shell: clap_complete::Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "brokerlab", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

fn obey(command: Command) -> Result<Verdict, Error> {
    let answer = |text: String| Ok(print(&text).map(|()| Verdict::Pass)?);
    match command {
        Command::Run { study, shard: Some(shard), .. } => shards::run(&study, shard),
        Command::Run { study, junit, .. } => run::run(&study, junit.as_deref()),
        Command::Merge(merge) => shards::merge(merge),
        Command::Check(study) => check::check(&study),
        Command::Explain { input, telling } => explain::explain(&input, &telling),
        Command::Replay { trace, changes, telling } => explain::replay(&trace, &changes, &telling),
        Command::Advise(arguments) => advise::advise(&arguments),
        Command::Init { list: true, .. } => answer(init::list()),
        Command::Init { name, .. } => init::write(name.as_deref()).map(|()| Verdict::Pass),
        Command::Import { files } => import::import(&files).map(|()| Verdict::Pass),
        Command::Schema => answer(format!("{:#}\n", schema())),
        Command::Completions { shell } => answer(completions(shell)),
    }
}

pub fn main() -> ExitCode {
    ExitCode::from(match obey(Arguments::parse().command) {
        Ok(Verdict::Pass) => 0,
        Ok(Verdict::Fail) => 1,
        Ok(Verdict::Inconclusive) => 3,
        Err(error) => {
            remark(&error.to_string());
            BAD_INPUT
        }
    })
}
