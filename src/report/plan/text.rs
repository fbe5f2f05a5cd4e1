//! A plan for a terminal. It has colours, which the output stream strips where they are not wanted.

use anstyle::{AnsiColor, Style};

use super::frame::{self, Notice, NoticeKind};
use super::lines::Line;
use super::outline::{Depth, Item, Outline};
use crate::plan::{Action, Decided};

/// The causes that do not fit a heading of this width get lines of their own.
const WIDTH: usize = 120;

pub fn text(plan: &Decided, depth: Depth) -> String {
    let Outline {
        items,
        sections,
        mut remarks,
    } = Outline::of(plan, depth);
    let mut top = Vec::from_iter(frame::read_only_notice(plan));
    top.push(frame::heading(plan));
    let mut paragraphs = vec![
        top,
        frame::notices(plan).iter().map(notice).collect(),
        items.iter().flat_map(item).collect(),
    ];
    for section in sections {
        let lines = section.lines.iter().map(|line| format!("  {line}"));
        paragraphs.push(
            [format!("{}:", section.heading)]
                .into_iter()
                .chain(lines)
                .collect(),
        );
    }
    if !plan.is_empty() {
        remarks.push(format!("{}.", frame::tally(plan)));
    }
    remarks.extend(plan.digest().map(|digest| format!("Digest: {digest}")));
    paragraphs.push(remarks);
    paragraphs.retain(|lines| !lines.is_empty());
    let gap = if plan.is_empty() { "\n" } else { "\n\n" };
    let paragraphs: Vec<String> = paragraphs.iter().map(|lines| lines.join("\n")).collect();
    paragraphs.join(gap) + "\n"
}

fn notice(notice: &Notice) -> String {
    let colour = match notice.kind {
        NoticeKind::Refusal | NoticeKind::Deletion => AnsiColor::Red,
        NoticeKind::NewValue | NoticeKind::KeptValue | NoticeKind::Warning => AnsiColor::Yellow,
    };
    let style = colour.on_default().bold();
    format!("{style}{}{style:#}: {}", notice.kind.word(), notice.text)
}

fn item(item: &Item) -> Vec<String> {
    let sign = match item.action {
        Action::Refused => 'x',
        Action::Recreate => '!',
        Action::Update => '~',
        Action::Create => '+',
        Action::Delete => '-',
    };
    let mut heading = format!("{sign} {}", item.object);
    if let Some(effect) = item.effect {
        heading += &format!(" {effect}");
    }
    let mut causes = item.causes.iter().peekable();
    let mut separator = ':';
    while let Some(cause) = causes.next_if(|it| heading.len() + it.len() + 2 <= WIDTH) {
        heading += &format!("{separator} {cause}");
        separator = ';';
    }
    let mut lines = vec![paint(sign, &heading)];
    lines.extend(causes.map(|cause| format!("  > {cause}")));
    for Line { sign, text } in &item.lines {
        lines.push(paint(*sign, format!("  {sign} {text}").trim_end()));
    }
    lines
}

fn paint(sign: char, text: &str) -> String {
    let style = match sign {
        '+' => AnsiColor::Green.on_default(),
        '-' | 'x' => AnsiColor::Red.on_default(),
        '~' | '!' => AnsiColor::Yellow.on_default(),
        _ => Style::new(),
    };
    format!("{style}{text}{style:#}")
}
