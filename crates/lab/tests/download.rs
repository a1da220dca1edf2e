//! Downloads, from a server of our own on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use bloomgate::Session;
use bloomgate_lab::corpus::Download;

const SHA256_OF_ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

#[test]
fn only_a_whole_file_with_the_right_checksum_is_kept_and_it_is_fetched_once() {
    let (server, cache) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let url = format!("http://{}/data", server.local_addr().unwrap());
    let download = Download {
        url,
        sha256: SHA256_OF_ABC.into(),
        path: cache.path().join("new/data"),
    };
    let serving = std::thread::spawn(move || {
        for (status, body) in [
            (200, "ab"),
            (200, "abd"),
            (404, "abc"),
            (200, "abc"),
            (200, "abc"),
        ] {
            let mut client = server.accept().unwrap().0;
            BufReader::new(&client)
                .lines()
                .map_while(Result::ok)
                .find(String::is_empty);
            write!(
                client,
                "HTTP/1.1 {status} X\r\nContent-Length: 3\r\nConnection: close\r\n\r\n{body}"
            )
            .unwrap();
        }
    });
    let fetch = || download.fetch(&Session::default());
    for cause in ["disconnected", "checksum", "404"] {
        let message = fetch().unwrap_err().to_string();
        assert!(
            [cause, "--data", "--synthetic"]
                .iter()
                .all(|part| message.contains(part)),
            "{message}"
        );
        assert_eq!(cache.path().read_dir().unwrap().count(), 0);
    }
    assert_eq!(std::fs::read(fetch().unwrap()).unwrap(), b"abc");
    std::fs::write(&download.path, "damaged").unwrap();
    fetch().unwrap();
    serving.join().unwrap();
    assert_eq!(std::fs::read(fetch().unwrap()).unwrap(), b"abc");
}
