//! What scripts are told: the Python that there is, and the name of each tool in it.

use std::collections::HashSet;

/// What a model is told about the Python that it has.
pub const DIALECT: &str = "The interpreter runs a subset of Python 3. Its only modules are asyncio (gather and run, with \
no options), base64, collections, dataclasses, datetime, functools (reduce, partial), itertools, json, math, re, typing \
and unicodedata. It has no class inheritance, yield, match, del, % formatting or format() (use f-strings), and no files, \
network, environment or clock.";

/// Python's keywords, and the names that every script needs.
const RESERVED: &str = "False None True and as assert async await break class continue def del elif else except finally \
for from global if import in is lambda nonlocal not or pass raise return try while with yield asyncio json params print";

/// A distinct identifier for each tool: `get-user` is `get_user`, and `import` is `import_`.
pub fn function_names(tools: &[impl AsRef<str>]) -> Vec<String> {
    let reserved: HashSet<&str> = RESERVED.split(' ').collect();
    let mut taken: HashSet<String> = tools.iter().map(|tool| tool.as_ref().to_owned()).collect();
    let identifier = |tool: &str| {
        let mut name = tool.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if name.starts_with(|c: char| c.is_ascii_digit()) {
            name.insert(0, '_');
        }
        while reserved.contains(name.as_str()) || (name != tool && !taken.insert(name.clone())) {
            name.push('_');
        }
        name
    };
    tools.iter().map(AsRef::as_ref).map(identifier).collect()
}
