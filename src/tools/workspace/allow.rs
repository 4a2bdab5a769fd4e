//! Holds a command to the allow-list.
//!
//! Only a small part of the shell's syntax is accepted, in which every program's name is there to be read:
//! simple commands with quotes, globs and redirections, joined by `|`, `&`, `;` or a new line.

pub(super) fn check(command: &str, allowed: &[String]) -> Result<(), String> {
    let help = || format!("Allowed are simple commands and pipes of: {}.", allowed.join(", "));
    let programs = programs(command).map_err(|syntax| format!("{syntax} is not allowed here. {}", help()))?;
    match programs.into_iter().find(|program| !allowed.iter().any(|name| name == program)) {
        Some(program) => Err(format!("`{program}` is not allowed here. {}", help())),
        None => Ok(()),
    }
}

/// The first word of each command exactly as it is written, or the syntax that could hide one.
fn programs(command: &str) -> Result<Vec<&str>, &'static str> {
    const EXPANSION: &str = "`$` or a backtick outside single quotes";
    let (mut programs, mut at_start, mut quote) = (Vec::new(), true, None);
    let (mut previous, mut chars) = (' ', command.char_indices());
    while let Some((offset, c)) = chars.next() {
        let rest = &command[offset..];
        if at_start && !" \t\n;|&".contains(c) {
            programs.extend(rest.split([' ', '\t', '\n', ';', '|', '&']).next());
            at_start = false;
        }
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => {
                chars.next().filter(|(_, next)| *next != '\n').ok_or("A backslash at the end of a line")?;
            }
            (Some(_), '$') if rest.starts_with("$\"") => {}
            (_, '$' | '`') => return Err(EXPANSION),
            (Some(_), _) => {}
            (None, '\'' | '"') => quote = Some(c),
            (None, '(' | ')' | '{' | '}') => return Err("A bracket or brace outside quotes"),
            (None, '#') if !previous.is_alphanumeric() => return Err("A comment"),
            (None, '<') if rest.starts_with("<<") => return Err("A here-document"),
            // The shell expands any other word after `>&` a second time.
            (None, '&') if "<>".contains(previous) => {
                let target = rest[1..].split([' ', '\t', '\n', ';', '|', '&']).next();
                target.filter(|target| ["1", "2"].contains(target)).ok_or("`>&` with anything but 1 or 2")?;
            }
            (None, '&') if rest.starts_with("&>") && !"&|".contains(previous) => {}
            (None, '\n' | ';' | '|' | '&') => at_start = true,
            _ => {}
        }
        previous = c;
    }
    if quote.is_some() { Err("An open quote") } else { Ok(programs) }
}
