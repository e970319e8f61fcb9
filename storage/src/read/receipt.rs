//! What a leased dequeue returns, for the call that ends the lease.

use bytes::Buf;

use crate::format::ids::{Address, Position};

/// Names a message, and one lease on it by a random token. Clients keep these across restarts.
#[derive(Clone, Copy)]
pub struct Receipt {
    pub address: Address,
    pub place: u8,
    pub token: u64,
}

impl Receipt {
    const BYTES: usize = 37;

    pub fn encode(self) -> Vec<u8> {
        let Address { consumer, position: Position { priority, sequence, origin } } = self.address;
        let numbers = [self.token, consumer, sequence, origin].map(u64::to_be_bytes);
        [numbers.as_flattened(), &priority.to_be_bytes(), &[self.place]].concat()
    }

    pub fn decode(mut bytes: &[u8]) -> Option<Receipt> {
        (bytes.len() == Receipt::BYTES).then(|| {
            let [token, consumer, sequence, origin] = std::array::from_fn(|_| bytes.get_u64());
            let position = Position { priority: bytes.get_i32(), sequence, origin };
            Receipt { address: Address { consumer, position }, place: bytes.get_u8(), token }
        })
    }
}
