//! The canonical form of a web address.

use url::Url;

/// Parameters that say where a visitor came from, and never which page is meant.
const TRACKERS: [&str; 14] = [
    "_ga", "_gl", "dclid", "fbclid", "gbraid", "gclid", "igshid", "mc_cid", "mc_eid", "msclkid",
    "ttclid", "twclid", "wbraid", "yclid",
];

fn is_tracker(parameter: &str) -> bool {
    let (name, _) = parameter.split_once('=').unwrap_or((parameter, ""));
    let name = name.to_ascii_lowercase();
    name.starts_with("utm_") || TRACKERS.contains(&name.as_str())
}

/// The canonical form of `text`, for which `address` is the buffer. Text that is not one address
/// with a host is only trimmed.
pub(super) fn canonical<'a>(text: &'a [u8], address: &'a mut String) -> &'a [u8] {
    let text = text.trim_ascii();
    let Some(mut url) = parse(text) else {
        return text;
    };
    url.set_fragment(None);
    remove_trackers(&mut url);
    *address = url.into();
    address.as_bytes()
}

/// The address that `text` is, if it is just one address with a host.
fn parse(text: &[u8]) -> Option<Url> {
    let text = std::str::from_utf8(text).ok()?;
    // The parser would take the words after an address for part of its fragment, and drop them.
    if text.contains(char::is_whitespace) {
        return None;
    }
    Url::parse(text).ok().filter(Url::has_host)
}

/// Removes the tracking parameters and the empty ones, and the `?` if no parameter is left.
fn remove_trackers(url: &mut Url) {
    let Some(query) = url.query() else {
        return;
    };
    let kept: Vec<_> = query
        .split('&')
        .filter(|parameter| !parameter.is_empty() && !is_tracker(parameter))
        .collect();
    if kept.is_empty() {
        url.set_query(None);
    } else {
        url.set_query(Some(&kept.join("&")));
    }
}
