//! Downloads, from a server of our own on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use bloomgate::{Session, Spelling};
use bloomgate_lab::corpus::Download;

const SHA256_OF_ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

/// Answers one request with this status and body, and promises three bytes whatever the body is.
fn answer(server: &TcpListener, status: u16, body: &str) {
    let (mut client, _) = server.accept().unwrap();
    for header in BufReader::new(&client).lines() {
        if header.unwrap().is_empty() {
            break;
        }
    }
    let head = format!("HTTP/1.1 {status} X\r\nContent-Length: 3\r\nConnection: close\r\n\r\n");
    write!(client, "{head}{body}").unwrap();
}

#[test]
fn only_a_whole_file_with_the_right_checksum_is_kept_and_it_is_fetched_once() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let cache = tempfile::tempdir().unwrap();
    let download = Download {
        url: format!("http://{}/data", server.local_addr().unwrap()),
        sha256: SHA256_OF_ABC.into(),
        path: cache.path().join("new/data"),
    };
    let serving = std::thread::spawn(move || {
        answer(&server, 200, "ab");
        answer(&server, 200, "abd");
        answer(&server, 404, "abc");
        answer(&server, 200, "abc");
        answer(&server, 200, "abc");
    });
    let fetch = || download.fetch(&Session::default());

    for cause in ["disconnected", "checksum", "404"] {
        let error = fetch().unwrap_err();
        let message = error.to_string();
        for part in [cause, "--data", "--synthetic"] {
            assert!(message.contains(part), "{message}");
        }
        let for_python = error.spelled(Spelling::Keywords).to_string();
        assert!(for_python.contains("synthetic=True"), "{for_python}");
        assert_eq!(cache.path().read_dir().unwrap().count(), 0);
    }

    assert_eq!(std::fs::read(fetch().unwrap()).unwrap(), b"abc");

    // A damaged file is fetched again, and a whole one needs no server.
    std::fs::write(&download.path, "damaged").unwrap();
    fetch().unwrap();
    serving.join().unwrap();
    assert_eq!(std::fs::read(fetch().unwrap()).unwrap(), b"abc");
}
