//! A web server for fixed files, enough for Helm to pull a chart from a repository.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::thread;

/// By path.
pub type Files = BTreeMap<String, Vec<u8>>;

/// Serves on loopback until the test process ends.
pub fn serve(files: Files) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            // A client that hangs up fails its own test.
            let _ = reply(&stream, &files);
        }
    });
    address
}

fn reply(mut stream: &TcpStream, files: &Files) -> std::io::Result<()> {
    let head: Vec<String> = BufReader::new(stream)
        .lines()
        .map_while(Result::ok)
        .take_while(|l| !l.is_empty())
        .collect();
    let request: Vec<&str> = head
        .first()
        .map_or(Vec::new(), |line| line.split(' ').collect());
    let Some(body) = request.get(1).and_then(|path| files.get(*path)) else {
        return write!(stream, "HTTP/1.0 404 Not Found\r\n\r\n");
    };
    write!(
        stream,
        "HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n",
        body.len()
    )?;
    stream.write_all(body)
}
