//! One run of each design: backlog, throughput, replicas and partition owners, with its faults.

use indexmap::IndexSet;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axes::{Axis, Frame, X_LABELS_HEIGHT};
use super::canvas::{
    Area, COLOURS, Drawn, INK, Legend, QUIET, VERMILION, fill, panel, shortened, stroke, width_of,
    write,
};
use super::{Gallery, selection};
use crate::design::Design;
use crate::faults::{Course, harm_of};
use crate::ledger::{Activity, Steps};
use crate::report::document::Chart;
use crate::report::numbers::duration;
use crate::scenario::Point;
use crate::study::Runs;

const BACKLOG: RGBColor = RGBColor(64, 149, 197);
const FAULT: RGBColor = RGBColor(250, 226, 170);
/// None is near the colour of a fault. With more replicas, the numbers tell them apart.
const OWNERS: [RGBColor; 4] = [
    RGBColor(140, 196, 232),
    RGBColor(214, 160, 190),
    RGBColor(112, 200, 172),
    RGBColor(200, 204, 210),
];
const CAPTION_HEIGHT: i32 = 34;
/// Runs share their axes unless that would squeeze one into less than this share of the width.
const LEAST_SHARE: f64 = 0.2;

const MOST_BARS: f64 = 96.0;
/// A rate made of fewer effects than this says more of the bar's width than of the run.
const FEWEST_FOR_A_RATE: f64 = 10.0;

type Outline = Vec<(f64, f64)>;

/// How far a run, or several, reach along each axis.
#[derive(Clone, Copy)]
struct Extent {
    seconds: f64,
    backlog: f64,
    /// The seconds that one bar of effects stands for, and the most effects in one.
    bar: f64,
    effects: f64,
    replicas: f64,
}

impl Extent {
    fn of(activities: &[&Activity]) -> Self {
        let most = |measure: &dyn Fn(&Activity) -> f64| {
            activities.iter().map(|one| measure(one)).fold(0.0, f64::max)
        };
        let peak = |outline: Outline| outline.iter().map(|&(_, y)| y).fold(0.0, f64::max);
        let seconds = most(&length);
        // Every run's interval is a millisecond, doubled so many times.
        let mut bar = most(&|one| one.effects.interval.as_seconds());
        while seconds / bar > MOST_BARS {
            bar *= 2.0;
        }
        Self {
            seconds,
            backlog: most(&|one| peak(backlog(one))),
            bar,
            effects: most(&|one| peak(effects(one, 2, bar, 1.0))),
            replicas: most(&|one| {
                one.replicas.0.iter().map(|&(_, count)| count).max().unwrap_or(0).into()
            }),
        }
    }

    /// The caption of the effects, and what the count of a bar is divided by.
    fn unit_of_effects(self) -> (String, f64) {
        match self.effects < FEWEST_FOR_A_RATE {
            true => (format!("effects in each {}", duration(self.bar)), 1.0),
            false => ("effects a second".into(), self.bar),
        }
    }
}

/// In seconds.
fn length(activity: &Activity) -> f64 {
    let last_level = backlog(activity).pop();
    // While messages are still waiting, what befalls the replicas is the rest of the story.
    let is_stuck = last_level.is_some_and(|(_, level)| level > 0.0);
    let last_change = activity.replicas.0.last().filter(|_| is_stuck);
    let last_effect = activity.effects.interval.as_seconds() * activity.effects.counts.len() as f64;
    let ends = [last_level.map(|(time, _)| time), last_change.map(|(time, _)| time.as_seconds())];
    ends.into_iter().flatten().fold(last_effect.max(0.001), f64::max)
}

fn backlog(activity: &Activity) -> Outline {
    activity.backlog.points().map(|(time, level)| (time.as_seconds(), level as f64)).collect()
}

/// In bars of so many seconds. Of one kind they are the first effects, and of two the duplicates too.
fn effects(activity: &Activity, kinds: usize, bar: f64, divisor: f64) -> Outline {
    let intervals = (bar / activity.effects.interval.as_seconds()).round() as usize;
    let corners =
        (0..).zip(activity.effects.counts.chunks(intervals)).flat_map(|(index, counts)| {
            let count: u64 = counts.iter().flat_map(|counts| &counts[..kinds]).sum();
            [index, index + 1].map(|edge| (f64::from(edge) * bar, count as f64 / divisor))
        });
    corners.collect()
}

/// Each value with the times from and until which it held.
fn spans<T: Copy>(steps: &Steps<T>, end: f64) -> impl Iterator<Item = (f64, f64, T)> {
    let ends = steps.0.iter().skip(1).map(|(time, _)| time.as_seconds()).chain([end]);
    let all =
        steps.0.iter().zip(ends).map(|(&(from, value), until)| (from.as_seconds(), until, value));
    all.filter(move |&(from, ..)| from < end)
}

struct Run<'a> {
    design: &'a Design,
    activity: &'a Activity,
    extent: Extent,
    x: Axis,
}

enum Strip {
    Backlog,
    Effects,
    Replicas,
    Owners(usize),
}

impl Run<'_> {
    /// Until when replicas, owners and faults are known.
    fn known_until(&self) -> f64 {
        self.activity.cut_at.map_or(self.x.range.end, |cut| cut.as_seconds().min(self.x.range.end))
    }

    /// Each with its caption, its scale and its height.
    fn strips(&self) -> Vec<(Strip, String, Axis, i32)> {
        let (extent, (caption, divisor)) = (self.extent, self.extent.unit_of_effects());
        let mut strips = vec![
            (
                Strip::Backlog,
                "backlog: published, no effect yet".into(),
                Axis::tight(extent.backlog),
                64,
            ),
            (Strip::Effects, caption, Axis::tight(extent.effects / divisor), 64),
        ];
        if spans(&self.activity.replicas, self.known_until()).count() > 1 {
            strips.push((
                Strip::Replicas,
                "replicas running".into(),
                Axis::tight(extent.replicas),
                40,
            ));
        }
        let readers: IndexSet<usize> =
            self.activity.owners.keys().map(|&(consumer, _)| consumer).collect();
        for consumer in
            readers.into_iter().filter(|&consumer| self.design.most_replicas(consumer) > 1).take(2)
        {
            let spec = &self.design.consumers[consumer];
            let partitions =
                spec.source.map_or(1, |source| self.design.most_partitions(source.service));
            let mut y = Axis::categories((0..partitions).map(|partition| partition.to_string()));
            let lane = if partitions > 8 { 5 } else { 15 };
            y.ticks.retain(|(partition, _)| partitions <= 8 || partition % 4.0 == 0.0);
            let caption =
                format!("which replica of {} holds each partition", shortened(&spec.name, 16));
            strips.push((Strip::Owners(consumer), caption, y, lane * partitions as i32));
        }
        strips
    }

    fn faults(&self) -> impl Iterator<Item = (&'static str, f64, f64)> {
        let strikes = self.activity.faults.iter().map(|strike| {
            let (fault, began) = (&self.design.faults[strike.fault], strike.began.as_seconds());
            let ended = strike.ended.map_or(self.known_until(), |time| time.as_seconds());
            (
                fault.verb,
                began,
                if harm_of(fault).course() == Course::Lasting { ended } else { began },
            )
        });
        strikes.filter(|&(_, began, _)| began < self.x.range.end)
    }

    fn legend(&self) -> Legend {
        let verbs: IndexSet<&str> = self.faults().map(|(verb, ..)| verb).collect();
        let verbs: Vec<&str> = verbs.into_iter().collect();
        let has_duplicates =
            self.activity.effects.counts.iter().any(|[_, duplicates]| *duplicates > 0);
        let entries = [
            (!verbs.is_empty()).then(|| (format!("fault: {}", verbs.join(", ")), FAULT)),
            has_duplicates.then(|| ("duplicates".into(), VERMILION)),
        ];
        entries.into_iter().flatten().collect()
    }

    fn mark_faults(&self, area: &Area, frame: &Frame) -> Drawn {
        let mut bands: Vec<(i32, i32)> = Vec::new();
        for (_, began, ended) in self.faults() {
            let (from, to) = (frame.at(began, 0.0).0, frame.at(ended, 0.0).0);
            match bands.last_mut() {
                Some((_, end)) if *end >= from => *end = to.max(*end),
                _ => bands.push((from, to.max(from + 2))),
            }
        }
        bands.into_iter().try_for_each(|(from, to)| {
            fill(area, (from, frame.top - 4), (to, frame.bottom), FAULT)?;
            stroke(area, [(from, frame.top - 4), (from, frame.bottom)], COLOURS[1])
        })
    }

    fn draw_owners(&self, area: &Area, frame: &Frame, consumer: usize) -> Drawn {
        for (&(_, partition), owners) in
            self.activity.owners.range((consumer, 0)..=(consumer, u16::MAX))
        {
            for (from, until, replica) in spans(owners, self.known_until()) {
                let (Some(replica), lane) = (replica, f64::from(partition)) else { continue };
                let (from, to) = (frame.at(from, lane + 0.5), frame.at(until, lane - 0.5));
                let (shade, number) =
                    (OWNERS[replica as usize % OWNERS.len()], (replica + 1).to_string());
                if to.0 > from.0 + 1 {
                    fill(area, from, (to.0 - 1, to.1 - 1), shade)?;
                }
                if to.1 - from.1 > 12 && to.0 - from.0 > width_of(&number) + 2 {
                    write(
                        area,
                        &number,
                        ((from.0 + to.0) / 2, (from.1 + to.1) / 2),
                        HPos::Center,
                        INK,
                    )?;
                }
            }
        }
        Ok(())
    }

    fn draw_strip(&self, area: &Area, frame: &Frame, strip: &Strip) -> Drawn {
        self.mark_faults(area, frame)?;
        if let Strip::Owners(consumer) = *strip {
            frame.label_y(area)?;
            return self.draw_owners(area, frame, consumer);
        }
        frame.rule_y(area)?;
        match strip {
            Strip::Backlog => {
                let mut outline = backlog(self.activity);
                outline.extend(outline.last().map(|&(_, level)| (self.x.range.end, level)));
                frame.shade(area, &outline, BACKLOG)
            }
            Strip::Effects => {
                let (bar, (_, divisor)) = (self.extent.bar, self.extent.unit_of_effects());
                let [first, all] = [1, 2].map(|kinds| effects(self.activity, kinds, bar, divisor));
                frame.shade(area, &first, COLOURS[5])?;
                let mut repeats =
                    first.chunks(2).zip(all.chunks(2)).filter(|(first, all)| first != all);
                repeats.try_for_each(|(first, all)| {
                    let (foot, head) =
                        (frame.at(first[0].0, first[0].1), frame.at(all[1].0, all[1].1));
                    // One duplicate among thousands must still show.
                    fill(
                        area,
                        (foot.0, head.1.min(foot.1 - 3)),
                        (head.0.max(foot.0 + 2), foot.1),
                        VERMILION,
                    )
                })
            }
            _ => {
                let corners = spans(&self.activity.replicas, self.known_until()).flat_map(
                    |(from, until, count)| [from, until].map(|time| (time, f64::from(count))),
                );
                let start = self.activity.replicas.0.first().map(|(time, _)| time.as_seconds());
                let before =
                    start.filter(|&start| start > 0.0).map(|start| [(0.0, 0.0), (start, 0.0)]);
                stroke(
                    area,
                    frame.path(before.into_iter().flatten().chain(corners)),
                    INK.stroke_width(2),
                )
            }
        }
    }

    fn chart(&self, file: String, title: &str) -> Chart {
        let strips = self.strips();
        let left = strips.iter().map(|(_, _, y, _)| y.margin()).fold(42, i32::max);
        let height: i32 = strips.iter().map(|(.., height)| CAPTION_HEIGHT + height).sum();
        let name = match self.known_until() {
            until if until < self.x.range.end => {
                format!("time; faults and replicas are shown until {}", duration(until))
            }
            _ => "time since the start".into(),
        };
        panel(file, title, &self.legend(), height + X_LABELS_HEIGHT, |area| {
            let mut bottom = 0;
            for (strip, caption, y, strip_height) in &strips {
                let top = bottom + CAPTION_HEIGHT;
                bottom = top + strip_height;
                let frame = Frame { x: &self.x, y, left, top, bottom };
                write(area, caption, (left, top - 13), HPos::Left, QUIET)?;
                self.draw_strip(area, &frame, strip)?;
                if bottom == height {
                    frame.label_x(area, &name)?;
                }
            }
            Ok(())
        })
    }
}

/// A chart for each point whose activity was recorded.
pub fn draw(runs: &Runs, gallery: &mut Gallery) {
    let charted =
        runs.points.iter().filter_map(|point| Some((point.point, point.activity.as_deref()?)));
    let (points, activities): (Vec<&Point>, Vec<&Activity>) = charted.unzip();
    if activities.is_empty() {
        return;
    }
    let all = Extent::of(&activities);
    let is_shared = activities.iter().all(|one| length(one) >= LEAST_SHARE * all.seconds);
    for (number, (point, activity)) in (1..).zip(points.into_iter().zip(activities)) {
        let extent = if is_shared { all } else { Extent::of(&[activity]) };
        let run = Run { design: &point.design, activity, extent, x: Axis::time(extent.seconds) };
        let title = if runs.points.len() == 1 { "One run".into() } else { point.label() };
        gallery.charts.push(run.chart(format!("over-time-{number}.svg"), &title));
    }
    let axes = if is_shared {
        ""
    } else {
        " The runs differ so much in length that each has its own axes."
    };
    let seed = runs.seeds.first;
    gallery.notes.push(format!("From the run with seed {seed}.{axes}{}", selection(runs)));
}
