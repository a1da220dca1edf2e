//! A module of the library may use only the modules before it, so that there are no cycles.
//!
//! The test reads the source. It follows the paths that start at `crate`, or climb there by
//! `super`, and looks up in `lib.rs` where a name at the root comes from.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

/// The modules, from the bottom up. Those of one layer may use each other.
const LAYERS: &[&[&str]] = &[
    &[
        "error", "keywords", "message", "session", "staging", "system", "units",
    ],
    &["read"],
    &["engine"],
    &["write"],
    &["spec"],
    &["plan"],
    &["levels"],
    &["policy"],
    &["report"],
    &["gate"],
    &["jobs"],
    &["kernels"],
];

fn layer_of(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

#[test]
fn each_module_uses_only_those_before_it() {
    let source_folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let origins = origins(&fs::read_to_string(source_folder.join("lib.rs")).unwrap());
    let mut faults = Vec::new();
    for entry in walkdir::WalkDir::new(&source_folder).sort_by_file_name() {
        let path = entry.unwrap().into_path();
        let file = path.strip_prefix(&source_folder).unwrap();
        let is_rust = file.extension().is_some_and(|extension| extension == "rs");
        if is_rust && file != Path::new("lib.rs") {
            let source = fs::read_to_string(&path).unwrap();
            faults.extend(faults_in(file, &source, &origins));
        }
    }
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}

#[test]
fn every_way_to_name_a_later_module_is_found() {
    let origins = origins(
        "pub use gate::{Gate, Stats as Counts};
         pub use error::Error;
         pub use bloomgate_core::key::{self, Key};",
    );
    let source = r##"
        use crate::{Error, Gate, Key, key::Value, {jobs::{Prep, gate}, read}};
        use super::super::write::Output;
        /// [`crate::kernels`] is named in a comment.
        /* So is crate::kernels. */
        pub(crate) fn f<'a>(quote: &'a str) -> crate::Counts {
            g('"', '\'', "\" crate::kernels", r#"" crate::kernels"#, crate::spec::Near)
        }
        mod tests {
            use super::super::engine;
            use super::super::super::plan;
        }
        use crate::*;
    "##;
    let faults = faults_in(Path::new("read/rows.rs"), source, &origins);
    let expected = [
        "read/rows.rs:2: read uses Gate, which is in gate",
        "read/rows.rs:2: read uses jobs",
        "read/rows.rs:3: read uses write",
        "read/rows.rs:6: read uses Counts, which is in gate",
        "read/rows.rs:7: read uses spec",
        "read/rows.rs:11: read uses plan",
        "read/rows.rs:13: crate::* is neither in LAYERS nor re-exported by lib.rs",
    ];
    assert_eq!(faults, expected);
}

/// Each use of a later module in `file`, whose path is relative to `src`.
fn faults_in(file: &Path, source: &str, origins: &HashMap<String, String>) -> Vec<String> {
    let module_path = module_path(file);
    let file = file.display();
    let module = module_path.first().unwrap();
    let Some(layer) = layer_of(module) else {
        return vec![format!("{file}: {module} is not in LAYERS")];
    };
    let is_later = |other: &str| layer_of(other) > Some(layer);

    let mut faults = Vec::new();
    for Token { text: name, line } in names_at_root(&tokens(source), module_path.len()) {
        let fault = match origins.get(name) {
            _ if is_later(name) => format!("{module} uses {name}"),
            _ if layer_of(name).is_some() => continue,
            Some(origin) if is_later(origin) => {
                format!("{module} uses {name}, which is in {origin}")
            }
            Some(_) => continue,
            None => format!("crate::{name} is neither in LAYERS nor re-exported by lib.rs"),
        };
        faults.push(format!("{file}:{line}: {fault}"));
    }
    faults
}

/// The modules from the root down to that of `file`.
fn module_path(file: &Path) -> Vec<String> {
    let mut modules = Vec::new();
    for part in &file.with_extension("") {
        if part != "mod" {
            modules.push(part.to_str().unwrap().into());
        }
    }
    modules
}

/// For each name in a `use` of `lib.rs`, the module or other crate that the `use` starts at.
fn origins(lib_source: &str) -> HashMap<String, String> {
    let tokens = tokens(lib_source);
    let mut origins = HashMap::new();
    for statement in tokens.split(|token| token.text == ";") {
        let from_use = statement.iter().skip_while(|token| token.text != "use");
        let mut names = from_use
            .map(|token| token.text)
            .filter(|text| text.starts_with(is_word_sign))
            .filter(|word| !["use", "crate", "self", "as"].contains(word));
        if let Some(origin) = names.next() {
            for name in names {
                origins.insert(name.into(), origin.into());
            }
        }
    }
    origins
}

/// The names that a file takes from the root of the crate, which is `file_depth` modules above it.
fn names_at_root<'a>(tokens: &[Token<'a>], file_depth: usize) -> Vec<Token<'a>> {
    let mut names = Vec::new();
    // How many modules deep the code is, within each brace that is open.
    let mut depths = Vec::new();
    for position in 0..tokens.len() {
        let (before, rest) = tokens.split_at(position);
        let depth = depths.last().copied().unwrap_or(file_depth);
        match tokens[position].text {
            "{" => {
                let opens_module = matches!(before, [.., keyword, _name] if keyword.text == "mod");
                depths.push(depth + usize::from(opens_module));
            }
            "}" => {
                depths.pop();
            }
            _ => {
                let up_to_root = ["super", "::"].repeat(depth);
                let path = after(rest, &["crate", "::"]).or(after(rest, &up_to_root));
                names.extend(first_names(path.unwrap_or_default()));
            }
        }
    }
    names
}

/// The tokens after `prefix`, if they start with it.
fn after<'a, 'b>(tokens: &'b [Token<'a>], prefix: &[&str]) -> Option<&'b [Token<'a>]> {
    let (start, rest) = tokens.split_at_checked(prefix.len())?;
    let texts = start.iter().map(|token| &token.text);
    texts.eq(prefix).then_some(rest)
}

/// The first name of the path that `tokens` start with, or that of each path in a group in braces.
fn first_names<'a>(tokens: &[Token<'a>]) -> Vec<Token<'a>> {
    let mut names = Vec::new();
    // For each group that is open, whether a name in it is the first of its path.
    let mut groups = Vec::new();
    let mut is_first = true;
    for token in tokens {
        match token.text {
            "{" => groups.push(is_first),
            "}" => {
                groups.pop();
            }
            "," => is_first = groups.last() == Some(&true),
            _ if is_first => {
                names.push(*token);
                is_first = false;
            }
            _ => {}
        }
        if groups.is_empty() {
            break;
        }
    }
    names
}

/// A word, `::` or a single sign of the code.
#[derive(Clone, Copy)]
struct Token<'a> {
    text: &'a str,
    line: usize,
}

/// The tokens of `source`, without its comments and literals.
fn tokens(source: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut line = 1;
    let mut rest = source;
    while !rest.is_empty() {
        let ignored = comment_length(rest).or_else(|| literal_length(rest));
        let (text, after_text) = rest.split_at(ignored.unwrap_or_else(|| token_length(rest)));
        if ignored.is_none() && !text.trim().is_empty() {
            tokens.push(Token { text, line });
        }
        line += text.matches('\n').count();
        rest = after_text;
    }
    tokens
}

fn is_word_sign(sign: char) -> bool {
    sign.is_alphanumeric() || sign == '_'
}

fn token_length(code: &str) -> usize {
    if code.starts_with("::") {
        "::".len()
    } else if code.starts_with(is_word_sign) {
        code.len() - code.trim_start_matches(is_word_sign).len()
    } else {
        code.ceil_char_boundary(1)
    }
}

/// The length of `code` up to the end of the first `closer` at or after `start`.
fn length_through(code: &str, start: usize, closer: &str) -> usize {
    let distance = code[start..].find(closer);
    distance.map_or(code.len(), |distance| start + distance + closer.len())
}

/// The length of the comment that `code` starts with, if it starts with one.
fn comment_length(code: &str) -> Option<usize> {
    if code.starts_with("//") {
        Some(length_through(code, 0, "\n"))
    } else if code.starts_with("/*") {
        Some(length_through(code, "/*".len(), "*/"))
    } else {
        None
    }
}

/// The length of the string or character that `code` starts with, if it starts with one.
fn literal_length(code: &str) -> Option<usize> {
    if let Some(after_r) = code.trim_prefix('b').strip_prefix('r') {
        let hashes = after_r.len() - after_r.trim_start_matches('#').len();
        let content = after_r[hashes..].strip_prefix('"')?;
        let closer = format!("\"{}", "#".repeat(hashes));
        return Some(length_through(code, code.len() - content.len(), &closer));
    }
    let mut signs = code.chars();
    let quote = signs.next()?;
    // A single quote may also start a lifetime.
    let is_character = quote == '\'' && (signs.next()? == '\\' || signs.next()? == '\'');
    if quote != '"' && !is_character {
        return None;
    }
    let mut is_escaped = false;
    for (position, sign) in code.char_indices().skip(1) {
        if sign == quote && !is_escaped {
            return Some(position + quote.len_utf8());
        }
        is_escaped = sign == '\\' && !is_escaped;
    }
    None
}
