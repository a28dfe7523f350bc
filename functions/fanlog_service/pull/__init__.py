"""Pull: leasing a subscription's messages to its consumers, and committing what they acknowledge."""
