//! What is counted in a text. Its estimate is the sum of these counts, each times a weight of zero or more.
//!
//! cl100k serves as a table of how common a word is: the later it learnt a piece, the more tokens Claude's smaller
//! vocabularies need for it. Everything else follows how Claude's tokenizers cut text.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use super::runs::{Class, Run, SCRIPTS, Single};
use super::vocabulary::CL100K;

/// A family of features, with one for each combination of its axes' labels.
struct Family {
    #[cfg_attr(not(feature = "internals"), expect(dead_code, reason = "only the fit names features"))]
    name: &'static str,
    axes: [&'static [&'static str]; 2],
    start: usize,
}

impl Family {
    const fn len(&self) -> usize {
        self.axes[0].len() * self.axes[1].len()
    }

    const fn then(&self, name: &'static str, rows: &'static [&str], columns: &'static [&str]) -> Self {
        Self { name, axes: [rows, columns], start: self.start + self.len() }
    }

    const fn at(&self, row: usize, column: usize) -> usize {
        self.start + row * self.axes[1].len() + column
    }
}

/// Where each band of cl100k's ranks ends.
const RANKS: [u32; 8] = [256, 1_000, 2_500, 5_000, 10_000, 20_000, 45_000, u32::MAX];
const BANDS: &[&str] = &["byte", "to_1k", "to_2k", "to_5k", "to_10k", "to_20k", "to_45k", "to_100k"];

/// JSON repeats these so often that an error on one would not average out.
const JSON_JOINTS: &[&str] = &[
    r#"""#,
    r#"":"#,
    r#"":""#,
    r#"",""#,
    r#"","#,
    r#",""#,
    r#"{""#,
    r#""}"#,
    r#""},"#,
    r#""},{""#,
    r#"},{""#,
    r#"},""#,
    r#""},""#,
    r#"":{""#,
    r#"":[""#,
    r#"":[{""#,
    r#"":[],""#,
    r#""],""#,
    r#""],"#,
    r#"[""#,
    r#"":-"#,
    r#"\":"#,
    r#"\":\""#,
    r#"\",\""#,
    r#",\""#,
    "},",
    "],",
    "':",
    "',",
    "{'",
];

/// The letters of a rare word tell its language. Those beyond ASCII are grouped by language.
const LETTERS: &[&str] = &[
    "a",
    "b",
    "c",
    "d",
    "e",
    "f",
    "g",
    "h",
    "i",
    "j",
    "k",
    "l",
    "m",
    "n",
    "o",
    "p",
    "q",
    "r",
    "s",
    "t",
    "u",
    "v",
    "w",
    "x",
    "y",
    "z",
    "äöüß",
    "éèêàç",
    "áíóúñãõ",
    "åæø",
    "ığş",
    "čšžćđ",
    "ąęłńśźż",
    "ěřůýň",
    "ășțâî",
    "őű",
    "āēīūėįų",
    "ыэё",
    "ъ",
    "іїєґ",
    "ў",
    "јљњћђџ",
    "әғқңөұүһ",
    "پچژگکی",
    "ەۇۆۈېڭ",
    "ơưạ",
];

/// These belong to the last group too.
const VIETNAMESE: RangeInclusive<usize> = 0x1ea0..=0x1ef9;

const SCRIPT_NAMES: [&str; SCRIPTS.len() + 1] = {
    let mut names = ["other"; SCRIPTS.len() + 1];
    let mut index = 0;
    while index < SCRIPTS.len() {
        names[index] = SCRIPTS[index].0;
        index += 1;
    }
    names
};

const BLANK: Family = Family { name: "blank", axes: [&["spaces", "tabs", "newlines"], &["token", "length"]], start: 0 };
const DIGITS: Family = BLANK.then("digits", &["three"], &["token"]);
const EDGE: Family = DIGITS.then("edge", &["mark", "marks", "quote", "symbol"], &["after_space", "before_space"]);
const CONTRACTION: Family = EDGE.then("contraction", &["apostrophe"], &["token"]);
const JOINT: Family = CONTRACTION.then("json", JSON_JOINTS, &["token"]);
const MARKS: Family = JOINT.then("marks", &["token"], BANDS);
const MARKS_LENGTH: Family = MARKS.then("marks", &["mixed", "repeated"], &["length"]);
const WORD: Family = MARKS_LENGTH.then("word", &["lower", "title", "upper", "mixed"], &["start", "capitals"]);
const PIECE: Family = WORD.then(
    "piece",
    &["first.token", "middle.token", "last.token", "upper.token", "mixed.token", "accented.token"],
    BANDS,
);
const WHOLE: Family = PIECE.then("whole", &["1_form.token", "2_forms.token", "3_forms.token", "4_forms.token"], BANDS);
const LENGTH: Family = WHOLE.then("length", &["common", "whole", "piece"], BANDS);
const LETTER: Family = LENGTH.then("letter", LETTERS, &["in_rare_word"]);
const SCRIPT: Family =
    LETTER.then("script", &SCRIPT_NAMES, &["piece", "split", "word", "character.token", "sign", "capital"]);
const SINGLE: Family = SCRIPT.then(
    "single",
    &["han", "hangul", "ideographic", "emoji", "quote", "drawing", "symbol"],
    &["token", "rare", "extra.token", "repeat.token"],
);

/// How many features there are.
pub const COUNT: usize = SINGLE.start + SINGLE.len();

/// The features' names, in order. One with `.token` in its name stands for about one token.
#[cfg(feature = "internals")]
pub fn names() -> impl Iterator<Item = String> {
    let families = [
        BLANK,
        DIGITS,
        EDGE,
        CONTRACTION,
        JOINT,
        MARKS,
        MARKS_LENGTH,
        WORD,
        PIECE,
        WHOLE,
        LENGTH,
        LETTER,
        SCRIPT,
        SINGLE,
    ];
    families.into_iter().flat_map(|Family { name, axes: [rows, columns], .. }| {
        rows.iter().flat_map(move |row| columns.iter().map(move |column| format!("{name}.{row}.{column}")))
    })
}

/// Takes a feature and how often it occurs.
pub trait Counter {
    fn add(&mut self, feature: usize, count: usize);

    /// Adds the features that depend on this run alone. They cost a look-up, so a counter may remember their sum.
    fn add_run(&mut self, run: Run)
    where
        Self: Sized,
    {
        look_up(run, self);
    }
}

/// Counts the features of a text.
pub fn count(text: &str, counter: &mut impl Counter) {
    let mut runs = super::runs::runs(text).peekable();
    let mut before: Option<Run> = None;
    while let Some(run) = runs.next() {
        let neighbours = [before.replace(run), runs.peek().copied()];
        let both = |test: fn(Class) -> bool| neighbours.iter().all(|side| side.is_some_and(|side| test(side.class)));
        let mut blank = |row| {
            counter.add(BLANK.at(row, 0), 1);
            counter.add(BLANK.at(row, 1), (run.text.len() - 1) / 16);
        };
        match run.class {
            Class::Spaces if run.text.len() == 1 && both(Class::has_edges) => {}
            Class::Spaces => blank(0),
            Class::Tabs => blank(1),
            Class::Newlines => blank(2),
            Class::Digits => counter.add(DIGITS.start, run.text.len().div_ceil(3)),
            _ if run.text == "'" && both(|class| class == Class::Latin) => counter.add(CONTRACTION.start, 1),
            _ => counter.add_run(run),
        }
        // An edge that no token includes costs one of its own.
        let edged = match run.class {
            Class::Punctuation => usize::from(run.text.len() > 1 && !run.text.starts_with('"')),
            Class::Single(Single::Quote) => 2,
            Class::Single(Single::Drawing | Single::Symbol) => 3,
            _ => continue,
        };
        for (side, neighbour) in neighbours.iter().enumerate() {
            if neighbour.is_some_and(|neighbour| neighbour.text == " ") {
                counter.add(EDGE.at(edged, side), 1);
            }
        }
    }
}

/// Counts the features of a run of letters, punctuation or symbols.
pub fn look_up(run: Run, counter: &mut impl Counter) {
    match run.class {
        Class::Punctuation => punctuation(run.text, counter),
        Class::Latin => latin(run.text, counter),
        Class::Script(script) => other_script(script, run.text, counter),
        Class::Single(single) => repeated(single, run.text, counter),
        Class::Spaces | Class::Tabs | Class::Newlines | Class::Digits => {}
    }
}

/// One of cl100k's tokens.
struct Piece {
    band: usize,
    bytes: &'static [u8],
}

fn pieces(text: &str) -> impl ExactSizeIterator<Item = Piece> + use<> {
    let piece = |(bytes, rank)| Piece { band: RANKS.partition_point(|end| *end <= rank), bytes };
    CL100K.tokens(text).into_iter().map(piece)
}

fn punctuation(text: &str, counter: &mut impl Counter) {
    if let Some(joint) = JSON_JOINTS.iter().position(|joint| *joint == text) {
        return counter.add(JOINT.at(joint, 0), 1);
    }
    for Piece { band, bytes } in pieces(text) {
        if bytes.len() > 2 && bytes.iter().all(|byte| *byte == bytes[0]) {
            counter.add(MARKS.at(0, 0), 1);
            counter.add(MARKS_LENGTH.at(1, 0), bytes.len() / 16);
        } else {
            counter.add(MARKS.at(0, band), 1);
            counter.add(MARKS_LENGTH.at(0, 0), bytes.len().saturating_sub(2));
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Case {
    Lower,
    Title,
    Upper,
    Mixed,
}

/// Claude spells a word the same wherever it stands, and a capitalised one as a marker and the lower-case word.
fn latin(word: &str, counter: &mut impl Counter) {
    let capitals = word.chars().filter(|c| c.is_uppercase()).count();
    let case = match capitals {
        0 => Case::Lower,
        1 if word.starts_with(char::is_uppercase) => Case::Title,
        4.. if capitals == word.chars().count() => Case::Upper,
        _ => Case::Mixed,
    };
    counter.add(WORD.at(case as usize, 0), 1);
    counter.add(WORD.at(case as usize, 1), capitals.saturating_sub(1));
    let lower = word.to_lowercase();
    let pieces: Vec<Piece> = pieces(&[" ", if case == Case::Mixed { word } else { &lower }].concat()).collect();
    let beyond_three = |piece: &Piece| piece.bytes.trim_ascii().len().saturating_sub(3);
    if let ([whole], Case::Lower | Case::Title, true) = (&pieces[..], case, word.is_ascii()) {
        let forms = other_forms(&lower);
        counter.add(WHOLE.at(forms, whole.band), 1);
        return counter.add(LENGTH.at(usize::from(forms < 3), whole.band), beyond_three(whole));
    }
    for (index, piece) in pieces.iter().enumerate() {
        let row = match case {
            _ if !piece.bytes.is_ascii() => 5,
            Case::Upper => 3,
            Case::Mixed => 4,
            _ if index == 0 => 0,
            _ => 1 + usize::from(index + 1 == pieces.len()),
        };
        counter.add(PIECE.at(row, piece.band), 1);
        counter.add(LENGTH.at(2, piece.band), if case == Case::Upper { 0 } else { beyond_three(piece) });
    }
    if matches!(case, Case::Lower | Case::Title) {
        letters(&lower, counter);
    }
}

/// How many of `word`, `Word` and ` Word` are tokens too. Claude has one token for all four, so each makes it likelier.
fn other_forms(word: &str) -> usize {
    let title = format!(" {}{}", word[..1].to_uppercase(), &word[1..]);
    [word, &title[1..], &title].into_iter().filter(|form| CL100K.is_token(form)).count()
}

fn other_script(script: usize, word: &str, counter: &mut impl Counter) {
    let lower = word.to_lowercase();
    for piece in pieces(&lower) {
        counter.add(SCRIPT.at(script, 0), 1);
        counter.add(SCRIPT.at(script, 1), usize::from(str::from_utf8(piece.bytes).is_err()));
    }
    counter.add(SCRIPT.at(script, 2), 1);
    counter.add(SCRIPT.at(script, 3), word.chars().count());
    // A virama or a tone mark ends a word, so it adds two edges.
    counter.add(SCRIPT.at(script, 4), word.chars().filter(|c| !c.is_alphabetic()).count());
    counter.add(SCRIPT.at(script, 5), word.chars().filter(|c| c.is_uppercase()).count());
    letters(&lower, counter);
}

fn letters(word: &str, counter: &mut impl Counter) {
    static GROUP_OF: LazyLock<Vec<Option<u8>>> = LazyLock::new(|| {
        let mut group_of = vec![None; *VIETNAMESE.end() + 1];
        group_of[VIETNAMESE].fill(Some(LETTERS.len() as u8 - 1));
        for (group, letters) in (0..).zip(LETTERS) {
            for letter in letters.chars() {
                group_of[letter as usize] = Some(group);
            }
        }
        group_of
    });
    for group in word.chars().filter_map(|letter| *GROUP_OF.get(letter as usize)?) {
        counter.add(LETTER.at(group.into(), 0), 1);
    }
}

fn repeated(single: Single, text: &str, counter: &mut impl Counter) {
    let (first, repeats) = text.split_at(text.ceil_char_boundary(1));
    let split = pieces(first).len();
    let row = single as usize;
    counter.add(SINGLE.at(row, 0), 1);
    counter.add(SINGLE.at(row, 1), usize::from(split > 1));
    counter.add(SINGLE.at(row, 2), split.saturating_sub(2));
    counter.add(SINGLE.at(row, 3), pieces(repeats).len());
}
