"""Plants a sample of cargo-mutants' bugs, and counts how many of them the tests catch.

A build for each mutant would take days. Here one build of a scratch copy holds the whole sample:
each mutated function chooses its body by the environment variable MUTANT. See docs/testing.md.
"""

import argparse
import hashlib
import json
import math
import os
import re
import resource
import signal
import subprocess
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parent.parent
SCRATCH = PROJECT / "target/mutants"
COPY = SCRATCH / "project"
AREAS = {
    "src/ledger/": "ledger",
    "src/engine/check/": "checker",
    "src/study/check/": "checker",
    "src/services/": "services",
}
MEMORY_LIMIT = 3 << 30

SWITCH = """
/// The mutant that is switched on. If REACHED names a file, the caller is noted there.
fn active_mutant(function: usize) -> usize {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    static ACTIVE: std::sync::LazyLock<usize> = std::sync::LazyLock::new(|| {
        std::env::var("MUTANT").map_or(usize::MAX, |number| number.parse().unwrap())
    });
    static SEEN: [AtomicBool; 9999] = [const { AtomicBool::new(false) }; 9999];
    if !SEEN[function].load(Relaxed) {
        SEEN[function].store(true, Relaxed);
        if let Some(path) = std::env::var_os("REACHED") {
            let mut file = std::fs::File::options().append(true).open(path).unwrap();
            std::io::Write::write_all(&mut file, format!("{function} ").as_bytes()).unwrap();
        }
    }
    *ACTIVE
}
"""


@dataclass
class Mutant:
    number: int
    name: str
    file: str
    # Offsets in the file: of the function's body within its braces, and of what is replaced.
    body: tuple[int, int]
    span: tuple[int, int]
    replacement: str
    returns_iterator: bool
    function: int = 0
    lines: range = range(0)
    outcome: str = ""


@dataclass
class Test:
    binary: str
    name: str
    seconds: float = 0
    reaches: set[int] = field(default_factory=set)
    # By mutated file.
    tries: Counter[str] = field(default_factory=Counter)
    catches: Counter[str] = field(default_factory=Counter)

    def promise(self, file: str) -> float:
        return (self.catches[file] + 0.2) / (self.tries[file] + 1) / (self.seconds + 0.02)


def output(*command: str) -> str:
    return subprocess.check_output(command, cwd=PROJECT, text=True)


def read_project() -> dict[str, bytes]:
    listed = output("git", "ls-files", "-co", "--exclude-standard").splitlines()
    # Cargo reads the project's own configuration as well, and would add the two up.
    files = {name: (PROJECT / name).read_bytes() for name in listed if ".cargo/" not in name}
    return files | {"src/lib.rs": files["src/lib.rs"] + SWITCH.encode()}


def write_copy(files: dict[str, bytes]) -> None:
    """Leaves alone what is unchanged, so that it is not compiled again."""
    for path in COPY.rglob("*.rs"):
        if str(path.relative_to(COPY)) not in files:
            path.unlink()
    for name, content in files.items():
        path = COPY / name
        if not path.exists() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


def offsets(text: str, span: dict[str, dict[str, int]]) -> tuple[int, int]:
    lines = text.splitlines(keepends=True)
    start, end = (
        sum(map(len, lines[: at["line"] - 1])) + at["column"] - 1
        for at in (span["start"], span["end"])
    )
    return start, end


def parse(number: int, listed: dict[str, Any]) -> Mutant:
    text = (PROJECT / listed["file"]).read_text()
    start, end = offsets(text, listed["function"]["span"])
    # A parameter's pattern can have braces too, but only those of the body end a line or are empty.
    signature = re.compile(r"^[^/\n]*\bfn \w(?s:.*?)\{(?=\n|\})", re.MULTILINE)
    opening = signature.search(text, text.rfind("\n", 0, start) + 1)
    assert opening, listed["name"]
    body, span = (opening.end(), end - 1), offsets(text, listed["span"])
    is_opaque = listed["function"]["return_type"].startswith("-> impl")
    name, file, replacement = listed["name"], listed["file"], listed["replacement"]
    if listed["genre"] == "StructField" and text[span[1]] == ",":
        span = (span[0], span[1] + 1)
    # The compiler would blame the signature for this one, and not the mutant.
    outcome = "unviable: yields &mut for &" if is_opaque and "Box::leak" in replacement else ""
    return Mutant(number, name, file, body, span, replacement, is_opaque, outcome=outcome)


def shuffled(seed: int) -> list[Mutant]:
    """Ordered by a hash without line numbers, so that an edit leaves a sample much as it was."""
    files = [f"--file={area}**" for area in AREAS]
    skipped = ["-e**/keys.rs", "-e**/consumers.rs", "-e**/filters.rs"]
    listed = json.loads(output("cargo", "mutants", "--list", "--json", *skipped, *files))
    seen: Counter[str] = Counter()

    def lot(mutant: dict[str, Any]) -> bytes:
        name = re.sub(r":\d+:\d+", "", mutant["name"])
        seen[name] += 1
        return hashlib.sha256(f"{seed} {name} {seen[name]}".encode()).digest()

    # A constant cannot be switched at run time.
    in_functions = [mutant for mutant in listed if mutant["function"]]
    print(f"{len(in_functions)} mutants, and {len(listed) - len(in_functions)} in constants")
    return [parse(*numbered) for numbered in enumerate(sorted(in_functions, key=lot))]


def plant(text: str, mutants: list[Mutant]) -> str:
    """The file with a `match` for a body in each function that has mutants."""
    planted, position = "", 0
    for start, end in sorted({mutant.body for mutant in mutants}):
        # A nested function is copied with the one around it.
        if start < position:
            continue
        own = [mutant for mutant in mutants if start <= mutant.body[0] < end]
        planted += f"{text[position:start]} match crate::active_mutant({own[0].number}) {{\n"
        # Iterators differ in type, so each arm is a side of a nest of `Either`.
        left, right = ("rayon::iter::Either::Left(", "rayon::iter::Either::Right(")
        if not own[0].returns_iterator:
            left = right = "("
        for depth, mutant in enumerate(own):
            body = text[start : mutant.span[0]] + mutant.replacement + text[mutant.span[1] : end]
            first = planted.count("\n") + 1
            planted += f"{mutant.number} => {right * depth}{left}{{{body}}}{')' * depth}),\n"
            mutant.function, mutant.lines = own[0].number, range(first, planted.count("\n") + 1)
        planted += f"_ => {right * len(own)}{{{text[start:end]}}}{')' * len(own)},\n}}"
        position = end
    return (planted + text[position:]).replace("#[inline(always)]", "")


def spans(message: dict[str, Any]) -> list[dict[str, Any]]:
    """Where a compiler's message points, with the calls of the macros that it points into."""
    found = list(message["spans"])
    for span in found:
        found += [span["expansion"]["span"]] if span["expansion"] else []
    return sorted(found, key=lambda span: not span["is_primary"])


def build(mutants: list[Mutant]) -> list[str]:
    """Marks the mutants that do not compile, and returns the test binaries with the others."""
    files, memory = read_project(), SCRATCH / "unviable.json"
    unviable: dict[str, str] = json.loads(memory.read_text()) if memory.exists() else {}

    def key(mutant: Mutant) -> str:
        return f"{hashlib.sha256(files[mutant.file]).hexdigest()} {mutant.name}"

    for mutant in mutants:
        mutant.outcome = unviable.get(key(mutant), mutant.outcome)
    command = ["cargo", "test", "--no-run", "--lib", "--test=suite", "--message-format=json"]
    command += ["--quiet", f"--target-dir={SCRATCH}/target"]
    command += ["--config=profile.dev.package.brokerlab.debug=0"]
    while True:
        viable = [mutant for mutant in mutants if not mutant.outcome]
        planted = {
            file: plant(files[file].decode(), [one for one in viable if one.file == file]).encode()
            for file in {mutant.file for mutant in mutants}
        }
        write_copy(files | planted)
        built = subprocess.run(command, cwd=COPY, check=False, capture_output=True, text=True)
        lines = [json.loads(line) for line in built.stdout.splitlines()]
        if built.returncode == 0:
            tests = (line for line in lines if line.get("profile", {}).get("test"))
            return [line["executable"] for line in tests]
        errors = [one["message"] for one in lines if one.get("message", {}).get("level") == "error"]
        for error in errors:
            if "delimiter" in error["message"]:
                sys.exit(f"a function's body was not found:\n{error['rendered']}")
            culprits = (
                mutant
                for span in spans(error)
                for mutant in viable
                if mutant.file == span["file_name"] and span["line_start"] in mutant.lines
            )
            if culprit := next(culprits, None):
                culprit.outcome = unviable[key(culprit)] = f"unviable: {error['message']}"
        memory.write_text(json.dumps(unviable))
        if not any(mutant.outcome for mutant in viable):
            sys.exit("".join(error["rendered"] for error in errors) + built.stderr)


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(test: Test, limit: int, **variables: str) -> tuple[str, float]:
    """The outcome and the processor time. The limit is of that time, so a busy machine is fair."""
    command = ["prlimit", f"--as={MEMORY_LIMIT}", f"--cpu={limit}", "--core=0"]
    command += [test.binary, "--exact", test.name, "--test-threads=1"]
    variables |= {"RAYON_NUM_THREADS": "1", "PROPTEST_MAX_SHRINK_ITERS": "0", "RUST_BACKTRACE": "0"}
    before, quiet = children_seconds(), subprocess.DEVNULL
    with subprocess.Popen(
        command, cwd=COPY, env=os.environ | variables, stdout=quiet, stderr=quiet, process_group=0
    ) as process:
        try:
            code = process.wait(10 * limit)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return "timeout", limit
    seconds = children_seconds() - before
    return "survived" if code == 0 else "timeout" if seconds > 0.95 * limit else "caught", seconds


def survey(binaries: list[str], pattern: str) -> list[Test]:
    """Runs each test without a mutant, to learn what it costs and which functions it reaches."""
    tests = [
        Test(binary, name)
        for binary in binaries
        for name in re.findall(r"(.+): test", output(binary, "--list"))
        if re.search(pattern, name)
    ]
    reached = SCRATCH / "reached"
    for test in tests:
        reached.write_text("")
        outcome, test.seconds = run(test, 120, REACHED=str(reached))
        if outcome == "survived":
            test.reaches = set(map(int, reached.read_text().split()))
        remark = "" if outcome == "survived" else " is left out: it fails without a mutant"
        print(f"{test.seconds:6.2f} s  {test.name}{remark}", flush=True)
    return tests


def hunt(mutant: Mutant, tests: list[Test], budget: float) -> str:
    reaching = [test for test in tests if mutant.function in test.reaches]
    for test in sorted(reaching, key=lambda test: -test.promise(mutant.file)):
        if test.seconds > budget:
            continue
        budget -= test.seconds
        outcome, _ = run(test, math.ceil(4 * test.seconds + 3), MUTANT=str(mutant.number))
        test.tries[mutant.file] += 1
        if outcome != "survived":
            test.catches[mutant.file] += 1
            return f"{outcome}: {test.name}"
    return "survived" if reaching else "survived: no test reaches it"


def summarise(mutants: list[Mutant]) -> None:
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for mutant in mutants:
        area = next(area for folder, area in AREAS.items() if mutant.file.startswith(folder))
        for row in (area, "total"):
            counts[row][mutant.outcome.partition(":")[0]] += 1
    for row, count in sorted(counts.items()):
        viable = count.total() - count["unviable"]
        share = (count["caught"] + count["timeout"]) / max(viable, 1)
        print(f"{row}: {share:.1%} of {viable} viable, {dict(sorted(count.items()))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample", nargs="+", help="places in the shuffled list: 7, or 0-199")
    parser.add_argument("--seed", type=int, default=1, help="of the shuffle")
    parser.add_argument("--files", default="", help="a regular expression for their paths")
    parser.add_argument("--tests", default="", help="a regular expression for their names")
    parser.add_argument("--budget", type=float, default=math.inf, help="test seconds per mutant")
    arguments = parser.parse_args()
    ranges = [[int(end) for end in places.split("-")] for places in arguments.sample]
    mutants = [
        mutant
        for mutant in shuffled(arguments.seed)
        if any(ends[0] <= mutant.number <= ends[-1] for ends in ranges)
        and re.search(arguments.files, mutant.file)
    ]
    tests = survey(build(mutants), arguments.tests)
    for mutant in mutants:
        mutant.outcome = mutant.outcome or hunt(mutant, tests, arguments.budget)
        print(f"{mutant.number} {mutant.name} => {mutant.outcome}", flush=True)
    summarise(mutants)


if __name__ == "__main__":
    main()
