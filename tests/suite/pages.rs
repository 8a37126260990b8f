//! The commands that the manual shows print what it says.

use crate::support::{Desk, project, shell};

/// Each fenced block, as what follows its fence and its body.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

/// A block with a title is a file, a diff is an edit of one, and a console block is commands with
/// lines of what they print. Those of `cargo` are left to CI, and those of `az` to the reader.
fn follow(desk: &Desk, page: &str, least_commands: usize) {
    let (mut code, mut commands) = (0, 0);
    for (info, body) in blocks(page) {
        match info.split('"').nth(1) {
            Some(file) if info.starts_with("diff") => {
                let side = |other| {
                    let lines = body.lines().filter(|line| !line.starts_with(other));
                    lines
                        .map(|line| format!("{}\n", line.get(1..).unwrap_or_default()))
                        .collect::<String>()
                };
                let text = desk.read(file);
                assert!(text.contains(&side('+')), "{body}is not in\n{text}");
                desk.write(file, text.replace(&side('+'), &side('-')));
            }
            Some(file) => desk.write(file, body),
            None => {
                for step in format!("\n{body}").split("\n$ ").skip(1) {
                    let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
                    if ["cargo ", "az "].iter().any(|tool| command.starts_with(tool)) {
                        continue;
                    }
                    let printed;
                    (code, printed) = shell(desk, &format!("(exit {code}); {command}"));
                    let may_fail = command.starts_with("brokerlab") || command.starts_with("sh ");
                    assert!(code <= i32::from(may_fail), "{command}: {printed}");
                    let mut lines = printed.lines();
                    for line in shown.lines().filter(|line| *line != "...") {
                        assert!(
                            lines.any(|own| own.trim_end() == line),
                            "{command} does not print {line:?}:\n{printed}"
                        );
                    }
                    commands += 1;
                }
            }
        }
    }
    assert!(commands >= least_commands, "{commands}");
}

fn read(page: &str) -> String {
    std::fs::read_to_string(project(page)).unwrap()
}

fn empty() -> Desk {
    Desk(tempfile::TempDir::new().unwrap())
}

/// With the README's `orders.toml`, which other pages refer to.
fn with_orders() -> Desk {
    let (desk, readme) = (empty(), read("README.md"));
    desk.write(
        "orders.toml",
        blocks(&readme).find(|(info, _)| info.contains("orders.toml")).unwrap().1,
    );
    desk
}

fn copy(desk: &Desk, from: &str, to: &str) {
    desk.write(to, read(from));
}

#[test]
fn the_tutorial_runs_as_it_reads() {
    follow(&empty(), &read("docs/tutorial.md"), 8);
}

#[test]
fn the_readme_leads_to_a_report_and_a_real_counterexample() {
    let desk = empty();
    follow(&desk, &read("README.md"), 4);
    assert!(desk.read("reports/audit-log/report.html").contains("<svg"));
}

#[test]
fn the_pages_on_checking_advice_and_clusters_run_as_they_read() {
    for (page, commands) in [("check", 3), ("advise", 4), ("clusters", 3)] {
        follow(&with_orders(), &read(&format!("docs/{page}.md")), commands);
    }
}

#[test]
fn the_page_on_importing_runs_as_it_reads() {
    let desk = empty();
    for (from, to) in [("shop", "main"), ("shop.parameters", "main.parameters"), ("host", "host")] {
        copy(&desk, &format!("tests/import/{from}.json"), &format!("{to}.json"));
    }
    follow(&desk, &read("docs/import.md"), 2);
}

#[test]
fn the_page_on_handlers_runs_as_it_reads() {
    let desk = empty();
    copy(&desk, "clients/brokerlab.py", "brokerlab.py");
    follow(&desk, &read("docs/handlers.md"), 1);
}

#[test]
fn the_first_scenario_of_the_reference_meets_its_expectations() {
    let desk = Desk::with(blocks(&read("docs/scenario.md")).next().unwrap().1);
    let printed = desk.run("run s.toml --seeds 3");
    assert_eq!(printed.code, 0, "{}{}", printed.out, printed.err);
}

#[test]
fn the_recipe_for_ci_leaves_a_summary_and_keeps_the_exit_code() {
    let desk = with_orders();
    desk.write("design.toml", desk.read("orders.toml").replace("duplicates = 0", "processed = 0"));
    let page = read("docs/reports.md");
    desk.write("ci.sh", blocks(&page).find(|(_, body)| body.contains("--junit")).unwrap().1);
    assert_eq!(shell(&desk, "GITHUB_STEP_SUMMARY=job.md sh ci.sh").0, 1);
    assert!(
        desk.read("job.md").contains("processed") && desk.read("junit.xml").contains("<failure")
    );
}

#[test]
fn the_reference_has_every_command_and_option() {
    let (desk, page) = (empty(), read("docs/commands.md"));
    let help = desk.run("--help").out;
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let commands = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let commands: Vec<_> = commands.filter(|name| !["", "help"].contains(name)).collect();
    assert!(commands.contains(&"run"), "{help}");
    for command in commands {
        let help = desk.run(&format!("{command} --help")).out;
        let options =
            help.split([' ', '\n', '`']).filter(|word| word.starts_with("--") && *word != "--help");
        for name in options.chain([command]) {
            assert!(page.contains(&format!("`{name}")), "{command}: {name}");
        }
    }
}

#[test]
fn every_link_of_the_manual_leads_to_a_file_and_a_heading() {
    let folders = ["", "docs", "docs/services", "models"].map(project);
    let files = folders.iter().flat_map(|folder| std::fs::read_dir(folder).unwrap());
    for page in files
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension() == Some("md".as_ref()))
    {
        let text = std::fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        // The published package leaves reports/ out.
        for link in links.filter(|link| {
            !link.contains("://") && (!link.contains("reports/") || project("reports").exists())
        }) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{}: {link}", page.display());
            let is_it = |heading: &str| {
                let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
                heading.starts_with('#')
                    && words.replace(|letter: char| letter != '-' && !letter.is_alphanumeric(), "")
                        == anchor
            };
            assert!(
                anchor.is_empty() || std::fs::read_to_string(target).unwrap().lines().any(is_it),
                "{}: {link}",
                page.display()
            );
        }
    }
}
