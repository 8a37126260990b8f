//! A child process that answers a line with a line, and is never left behind.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use wait_timeout::ChildExt;

const LONGEST_LINE: u64 = 16 << 20;
/// How much of the end of its standard error is kept.
const LAST_WORDS: usize = 4096;
/// For what follows at once from a process ending.
const MOMENT: Duration = Duration::from_secs(1);
const STAYS_AWAKE: Duration = Duration::from_micros(100);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Launch {
    /// Never empty.
    pub command: Vec<String>,
    pub folder: PathBuf,
    /// Real time.
    pub answer_within: Duration,
}

pub struct Process {
    child: Child,
    family: Family,
    answer_within: Duration,
    /// A thread does the talking, since a pipe can block for ever in either direction.
    requests: Sender<String>,
    answers: Receiver<Vec<u8>>,
    errors: Receiver<Vec<u8>>,
}

impl Process {
    /// Here and below, an error completes a sentence about the handler.
    pub fn start(launch: &Launch) -> Result<Self, String> {
        Self::spawn(launch).map_err(|error| {
            format!(
                "could not be started as `{}` in {}: {error}",
                launch.command.join(" "),
                launch.folder.display()
            )
        })
    }

    fn spawn(Launch { command: words, folder, answer_within }: &Launch) -> io::Result<Self> {
        // Systems differ in which folder they look in for a relative path.
        let program = match Path::new(&words[0]) {
            path if path.components().count() > 1 => std::path::absolute(folder.join(path))?,
            name => name.into(),
        };
        let mut command = Command::new(program);
        command.args(&words[1..]).current_dir(folder);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (family, mut child) = Family::found(&mut command)?;
        let ((input, output), error) = (child.stdin.take().zip(child.stdout.take()))
            .zip(child.stderr.take())
            .expect("all three are piped");
        let ((requests, asked), (answered, answers), (said, errors)) =
            (channel(), channel(), channel());
        let process =
            Self { child, family, answer_within: *answer_within, requests, answers, errors };
        thread::Builder::new().spawn(move || talk(input, output, &asked, &answered))?;
        thread::Builder::new().spawn(move || said.send(tail(error)))?;
        Ok(process)
    }

    pub fn exchange(&mut self, request: &str) -> Result<String, String> {
        // If the thread has ended, receiving says so.
        _ = self.requests.send(format!("{request}\n"));
        let silence = match soon(&self.answers)
            .map_or_else(|| self.answers.recv_timeout(self.answer_within), Ok)
        {
            Ok(line) if line.len() as u64 == LONGEST_LINE => {
                return Err(format!("printed a line of over {} MB", LONGEST_LINE >> 20));
            }
            Ok(line) => return Ok(String::from_utf8_lossy(line.trim_ascii_end()).into_owned()),
            Err(silence) => silence,
        };
        let is_closed = silence == RecvTimeoutError::Disconnected;
        Err(match self.child.wait_timeout(if is_closed { MOMENT } else { Duration::ZERO }) {
            Ok(Some(status)) => format!("exited before it answered ({status})"),
            _ if is_closed => "closed its standard output before it answered".into(),
            _ => format!(
                "did not answer within {:?}. It must flush a line for each that it reads; if it is merely slow, raise `answer_within`",
                self.answer_within
            ),
        })
    }

    /// Ends it, and gives its standard error as lines to append to a complaint.
    pub fn last_words(&mut self) -> String {
        self.end();
        let bytes = self.errors.recv_timeout(MOMENT).unwrap_or_default();
        let text = String::from_utf8_lossy(bytes.trim_ascii_end())
            .replace(|letter: char| letter.is_control() && !"\n\t".contains(letter), "");
        match text.is_empty() {
            true => String::new(),
            false => {
                format!("\nIts standard error ends with:\n{}", textwrap::indent(&text, "    "))
            }
        }
    }

    fn end(&mut self) {
        self.family.end();
        // These fail only if it has ended already.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

/// What arrives within a moment. Waking a core that has gone to sleep takes longer than most answers do.
fn soon<T>(receiver: &Receiver<T>) -> Option<T> {
    let until = Instant::now() + STAYS_AWAKE;
    while Instant::now() < until {
        if let Ok(value) = receiver.try_recv() {
            return Some(value);
        }
        thread::yield_now();
    }
    None
}

fn talk(
    mut input: ChildStdin,
    output: ChildStdout,
    requests: &Receiver<String>,
    answers: &Sender<Vec<u8>>,
) {
    let mut output = BufReader::new(output);
    while let Some(request) = soon(requests).or_else(|| requests.recv().ok()) {
        // If it has exited, what it printed before is still worth reading.
        _ = input.write_all(request.as_bytes());
        let mut line = Vec::with_capacity(256);
        let read = output.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line);
        if !matches!(read, Ok(1..)) || answers.send(line).is_err() {
            return;
        }
    }
}

fn tail(mut stream: ChildStderr) -> Vec<u8> {
    let (mut kept, mut buffer) = (VecDeque::new(), [0; LAST_WORDS]);
    while let Ok(length @ 1..) = stream.read(&mut buffer) {
        kept.extend(&buffer[..length]);
        kept.drain(..kept.len().saturating_sub(LAST_WORDS));
    }
    kept.into()
}

/// A program and all that it starts, as a process group. Its leader is a shell that kills the group
/// when its input closes, which happens even if this process is interrupted or killed.
#[cfg(unix)]
struct Family(Child);

#[cfg(unix)]
impl Family {
    fn found(command: &mut Command) -> io::Result<(Self, Child)> {
        use std::os::unix::process::CommandExt;

        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", "read _; kill -s KILL -- -$$"]).process_group(0);
        let family =
            Self(leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
        let child = command.process_group(family.0.id() as i32).spawn()?;
        Ok((family, child))
    }

    fn end(&mut self) {
        // Waiting closes its input first.
        _ = self.0.wait();
    }
}

/// The id of the program, until it has been ended.
#[cfg(not(unix))]
struct Family(Option<u32>);

#[cfg(not(unix))]
impl Family {
    fn found(command: &mut Command) -> io::Result<(Self, Child)> {
        command.spawn().map(|child| (Self(Some(child.id())), child))
    }

    fn end(&mut self) {
        if let Some(id) = self.0.take() {
            _ = Command::new("taskkill").args(["/T", "/F", "/PID", &id.to_string()]).output();
        }
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        self.end();
    }
}
