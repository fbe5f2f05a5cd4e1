//! A web server for fixed files, enough for Helm to pull a chart from a repository or an OCI registry.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::thread;

use sha2::{Digest, Sha256};

/// A media type and a body, by path.
pub type Files = BTreeMap<String, (&'static str, Vec<u8>)>;

pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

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
    let Some((media, body)) = request.get(1).and_then(|path| files.get(*path)) else {
        return write!(stream, "HTTP/1.0 404 Not Found\r\n\r\n");
    };
    write!(
        stream,
        "HTTP/1.0 200 OK\r\nContent-Type: {media}\r\nContent-Length: {}\r\n",
        body.len()
    )?;
    write!(stream, "Docker-Content-Digest: {}\r\n\r\n", digest(body))?;
    if request[0] == "HEAD" {
        Ok(())
    } else {
        stream.write_all(body)
    }
}
