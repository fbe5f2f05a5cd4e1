//! What must hold of the rewriting for any input. `fuzz/` checks it too.

use super::outline::Outline;
use super::reach::Reach;
use super::{file, rewrite};

/// A template without a draw comes out byte for byte.
pub fn template(text: &str) {
    let Ok(outline) = Outline::of(text.as_bytes()) else {
        return;
    };
    let outlines = [outline];
    let (reach, outline) = (Reach::of(&outlines), &outlines[0]);
    let words = super::call::words();
    if !words
        .split('|')
        .chain(["tpl"])
        .any(|word| text.contains(word))
    {
        assert!(!reach.any, "nothing in it draws");
    }
    for body in outline.bodies.iter().filter(|_| !reach.any) {
        let edits = rewrite::body(outline, body, "", &reach).edits;
        let rewritten = rewrite::apply(outline.text, body.span.clone(), &edits);
        assert_eq!(rewritten, outline.text[body.span.clone()]);
    }
    let _ = file::text_edits(text, &reach);
    let (rewritten, _) = file::rewrite(outline, "templates/a.yaml", &reach);
    if !reach.any && outline.is_blank(&outline.bodies[0]) {
        assert_eq!(rewritten, outline.text);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HARMLESS: [&str; 30] = [
        "{{",
        "{{- ",
        "}}",
        " -}}",
        " ",
        "\n",
        "(",
        ")",
        "|",
        "\"",
        "`",
        "'",
        "\\",
        "/*",
        "*/",
        "$x",
        ":=",
        ".a",
        "-1",
        "é",
        "{",
        "{{ if .a }}",
        "{{ range $i, $x := .a }}",
        "{{ end }}",
        "{{ else }}",
        "{{ define \"a\" }}",
        "{{ block \"b\" . }}",
        "{{ include \"a\" . }}",
        "{{ with .a }}",
        "{{ .a }}",
    ];
    const CALLS: [&str; 7] = [
        "{{ tpl .a $ }}",
        "{{ now }}",
        "now",
        "{{ randAlpha 3 | sha1sum }}",
        ".Release.Revision",
        "{{ keys . }}",
        ".Format ",
    ];

    fn text_of(pieces: &[&str], chance: &mut fastrand::Rng) -> String {
        (0..chance.usize(..14))
            .map(|_| pieces[chance.usize(..pieces.len())])
            .collect()
    }

    #[test]
    fn a_template_without_draws_comes_out_byte_for_byte() {
        let mut chance = fastrand::Rng::with_seed(1);
        let texts: Vec<String> = (0..6000).map(|_| text_of(&HARMLESS, &mut chance)).collect();
        let has_actions =
            |text: &&String| Outline::of(text.as_bytes()).is_ok_and(|it| !it.actions.is_empty());
        assert!(texts.iter().filter(has_actions).count() > 300);
        texts.iter().for_each(|text| template(text));
    }

    #[test]
    fn no_text_makes_the_rewriting_panic() {
        let (mut chance, pieces) = (
            fastrand::Rng::with_seed(2),
            [&HARMLESS[..], &CALLS].concat(),
        );
        (0..6000).for_each(|_| template(&text_of(&pieces, &mut chance)));
        template(&format!("{{{{ {} }}}}", "(".repeat(100_000)));
    }

    #[test]
    fn what_only_looks_like_a_call_is_none() {
        let text = "now {{ .Values.now }} {{ $now }} {{ \"a now b\" }} {{`{{ now }}`}} {{/* now */}} \
                    {{ .Values.Revision }} {{ .Values.log.Format }} {{ keys . | sortAlpha }}";
        let outline = Outline::of(text.as_bytes()).unwrap();
        assert!(!Reach::of(&[outline]).any);
    }
}
