//! The source keeps to the layout in docs/architecture.md.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::root;

/// The modules of each row of the page's table, from the top.
fn rows() -> Vec<Vec<String>> {
    let page = std::fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let row = Regex::new(r"(?m)^\| (\d+) \| `(\w+)` \|").unwrap();
    let mut rows: BTreeMap<u32, Vec<String>> = BTreeMap::new();
    for found in row.captures_iter(&page) {
        rows.entry(found[1].parse().unwrap()).or_default().push(found[2].to_owned());
    }
    rows.into_values().collect()
}

/// The files and folders in a folder, by their module names.
fn entries(folder: &Path) -> BTreeMap<String, PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let named = paths.map(|path| (path.file_stem().unwrap().to_str().unwrap().to_owned(), path));
    named.filter(|(_, path)| !sources(path).is_empty()).collect()
}

/// Each Rust file at or under a path, without its comments and unit tests.
fn sources(path: &Path) -> Vec<(PathBuf, String)> {
    let mut found = Vec::new();
    for file in walkdir::WalkDir::new(path).into_iter().map(|entry| entry.unwrap().into_path()) {
        if file.extension().is_some_and(|end| end == "rs") && !file.ends_with("tests.rs") {
            let text = std::fs::read_to_string(&file).unwrap();
            let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            found.push((file, lines.filter(|line| !line.trim().starts_with("//")).collect::<Vec<_>>().join("\n")));
        }
    }
    found
}

/// The names that follow a path's prefix in some code: `a` in `PREFIX::a::b`, and `a` and `c` in `PREFIX::{a::b, c}`.
fn names_after(prefix: &str, code: &str) -> Vec<String> {
    let mut names = Vec::new();
    let word = |text: &str| text.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
    for (at, _) in code
        .match_indices(prefix)
        .filter(|(at, _)| !code[..*at].ends_with(|c: char| c == ':' || c == '_' || c.is_alphanumeric()))
    {
        let rest = &code[at + prefix.len()..];
        if !rest.starts_with('{') {
            names.push(word(rest));
            continue;
        }
        let mut depth = 0;
        for (index, character) in rest.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            if depth == 0 {
                break;
            }
            if depth == 1 && matches!(character, '{' | ',') {
                names.push(word(&rest[index + 1..]));
            }
        }
    }
    names
}

#[test]
fn the_page_has_a_row_for_each_of_at_most_18_modules() {
    let modules: BTreeSet<_> = entries(&root().join("src")).into_keys().filter(|m| m != "lib" && m != "main").collect();
    assert_eq!(modules, rows().concat().into_iter().collect());
    assert!(modules.len() <= 18);
}

#[test]
fn imports_only_point_down() {
    let (rows, modules) = (rows(), entries(&root().join("src")));
    let mut wrong = BTreeSet::new();
    for (level, row) in rows.iter().enumerate() {
        let lower = rows[level + 1..].concat();
        for module in row {
            for (file, code) in sources(&modules[module]) {
                let imported = names_after("crate::", &code).into_iter();
                let upward = imported.filter(|name| name != module && !lower.contains(name));
                wrong.extend(upward.map(|name| format!("{} imports {name}", file.display())));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// For each file or subfolder of a folder, the others that it imports from.
fn imports_within(folder: &Path) -> BTreeMap<String, BTreeSet<String>> {
    let entries = entries(folder);
    let item =
        Regex::new(r"(?m)^(pub\S* )?(?:async )?(?:struct|enum|trait|type|static|const fn|const|fn) (\w+)").unwrap();
    let mut homes: BTreeMap<String, &String> = entries.keys().map(|name| (name.clone(), name)).collect();
    for (name, path) in &entries {
        for (_, code) in sources(path) {
            for found in item.captures_iter(&code).filter(|found| name == "mod" || found.get(1).is_some()) {
                homes.entry(found[2].to_owned()).or_insert(name);
            }
        }
    }
    let module = folder.strip_prefix(root().join("src")).unwrap().to_str().unwrap().replace('/', "::");
    let re_export = Regex::new(r"(?m)^pub\S* use [^;]*;").unwrap();
    let mut imports: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (name, path) in &entries {
        for (file, code) in sources(path) {
            let depth = file.strip_prefix(folder).unwrap().iter().count() - usize::from(file.ends_with("mod.rs"));
            let mut used = names_after(&format!("crate::{module}::"), &code);
            if name == "mod" {
                let code = re_export.replace_all(&code, "");
                used.extend(
                    entries.keys().filter(|child| !names_after(&format!("{child}::"), &code).is_empty()).cloned(),
                );
                used.extend(names_after("self::", &code));
            } else {
                used.extend(names_after(&"super::".repeat(depth), &code));
            }
            let others = used.iter().filter_map(|used| homes.get(used)).filter(|home| **home != name);
            imports.entry(name.clone()).or_default().extend(others.map(|home| (*home).clone()));
        }
    }
    imports
}

#[test]
fn the_files_of_a_folder_have_no_import_cycle() {
    let mut cycles = Vec::new();
    let folders = walkdir::WalkDir::new(root().join("src")).min_depth(1).into_iter().map(|entry| entry.unwrap());
    for folder in folders.filter(|entry| entry.file_type().is_dir()) {
        // Peeling off what imports nothing, and what nothing imports, leaves the cycles.
        let mut imports = imports_within(folder.path());
        loop {
            let before = imports.clone();
            imports.retain(|name, used| !used.is_empty() && before.values().any(|used| used.contains(name)));
            for used in imports.values_mut() {
                used.retain(|name| before.contains_key(name));
            }
            if imports == before {
                break;
            }
        }
        if !imports.is_empty() {
            cycles.push(format!("{}: {imports:?}", folder.path().strip_prefix(root()).unwrap().display()));
        }
    }
    assert!(cycles.is_empty(), "{}", cycles.join("\n"));
}
