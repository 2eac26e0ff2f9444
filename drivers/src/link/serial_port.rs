//! A serial port on tokio, which wakes its thread for bytes alone.
//!
//! `tokio-serial` also listens for room to write. A port announces that after every request, and
//! the wake costs as much as the one for the reply.

use std::io::{self, ErrorKind, Read, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use mio_serial::SerialStream;
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};
use tokio::time::{Sleep, sleep};

/// How soon a port whose buffer is full is tried again. The buffer takes far longer to empty.
const RETRY: Duration = Duration::from_millis(2);

pub(super) struct SerialPort {
    port: AsyncFd<SerialStream>,
    retry: Option<Pin<Box<Sleep>>>,
}

impl SerialPort {
    #[allow(
        deprecated,
        reason = "sound here: the stream owns its descriptor, and is never replaced"
    )]
    pub(super) fn new(port: SerialStream) -> io::Result<Self> {
        let port = AsyncFd::with_interest(port, Interest::READABLE)?;
        Ok(SerialPort { port, retry: None })
    }
}

impl AsyncRead for SerialPort {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        loop {
            let mut ready = ready!(self.port.poll_read_ready(cx))?;
            if let Ok(read) = ready.try_io(|port| port.get_ref().read(buffer.initialize_unfilled()))
            {
                return Poll::Ready(read.map(|length| buffer.advance(length)));
            }
        }
    }
}

impl AsyncWrite for SerialPort {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        loop {
            match self.port.get_mut().write(bytes) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    ready!(self.retry.insert(Box::pin(sleep(RETRY))).as_mut().poll(cx));
                }
                written => return Poll::Ready(written),
            }
        }
    }

    /// Draining a port would block.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncWriteExt;

    use super::*;

    #[tokio::test]
    async fn more_than_a_port_holds_goes_out_whole_once_there_is_room() {
        let (near, far) = SerialStream::pair().unwrap();
        let [mut near, mut far] = [near, far].map(|end| SerialPort::new(end).unwrap());
        let sent = Vec::from_iter((0..200_000).map(|n| (n % 251) as u8));
        let (writing, mut received) = (sent.clone(), vec![0; sent.len()]);
        // A task of its own, so that only its own timer can wake it.
        let writer = tokio::spawn(async move { near.write_all(&writing).await.map(|()| near) });
        let reading = tokio::io::AsyncReadExt::read_exact(&mut far, &mut received);
        tokio::time::timeout(Duration::from_secs(40), reading)
            .await
            .unwrap()
            .unwrap();
        assert!(received == sent && writer.await.unwrap().is_ok());
    }
}
