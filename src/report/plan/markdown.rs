//! A plan for a pull request.

use super::frame::{self, NoticeKind};
use super::lines::Line;
use super::outline::{Depth, Item, Outline};
use crate::plan::Decided;
use crate::report::comment::{self, Diff, Page};
use crate::report::count;
use crate::report::markdown::{block, code, escaped};

pub fn markdown(plan: &Decided, depth: Depth) -> String {
    let mut pages = [page(plan, depth)];
    if depth == Depth::Folded {
        comment::fit(&mut pages, 0);
    }
    pages[0].text()
}

pub(in crate::report) fn page(plan: &Decided, depth: Depth) -> Page {
    let outline = Outline::of(plan, depth);
    let mut top = Vec::from_iter(frame::read_only_notice(plan).map(|it| format!("**{it}**\n")));
    top.push(format!("**{}**\n", escaped(&frame::heading(plan))));
    if !plan.is_empty() {
        top.push(format!("{}.\n", frame::tally(plan)));
    }
    let notices = frame::notices(plan);
    if !notices.is_empty() {
        let lines = notices
            .iter()
            .map(|it| format!("{}: {}", it.kind.word(), it.text));
        top.push(block("text", &Vec::from_iter(lines).join("\n")));
    }

    let mut overview = Vec::new();
    if !outline.items.is_empty() {
        let rows: String = outline.items.iter().map(row).collect();
        overview.push(format!(
            "| Object | Action | Effect | Why |\n|---|---|---|---|\n{rows}"
        ));
    }
    overview.extend(outline.remarks.iter().map(|it| escaped(it) + "\n"));
    for section in &outline.sections {
        let lines = block("text", &section.lines.join("\n"));
        overview.push(format!("**{}**\n\n{lines}", section.heading));
    }

    let mut attention = Vec::new();
    let notices_of = |kind| notices.iter().filter(|it| it.kind == kind).count();
    for (number, noun) in [
        (notices_of(NoticeKind::NewValue), "new value"),
        (frame::deletions(plan).len(), "deletion"),
    ] {
        if number > 0 {
            attention.push(count(number, noun));
        }
    }
    Page {
        chart: frame::chart_versions(plan).unwrap_or_default(),
        tally: frame::tally(plan),
        attention,
        top: top.join("\n"),
        overview: overview.join("\n"),
        diffs: outline.items.iter().filter_map(diff).collect(),
        digest: plan.digest().map(String::from),
        ..Page::default()
    }
}

fn row(item: &Item) -> String {
    let causes: Vec<String> = item.causes.iter().map(|cause| code(cause)).collect();
    format!(
        "| {} | {} | {} | {} |\n",
        code(&item.object),
        item.action.word(),
        item.effect.unwrap_or_default(),
        causes.join("<br>")
    )
}

fn diff(item: &Item) -> Option<Diff> {
    if item.lines.is_empty() {
        return None;
    }
    let line = |Line { sign, text }: &Line| format!("{sign} {text}").trim_end().to_owned();
    let lines: Vec<String> = item.lines.iter().map(line).collect();
    let heading = format!("{} ({})", code(&item.object), item.action.word());
    Some(Diff {
        object: item.object.clone(),
        text: format!("{heading}\n\n{}", block("diff", &lines.join("\n"))),
    })
}
