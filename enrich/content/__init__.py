"""What attributes hold: messages, documents and other values, in the shapes that senders give them."""
