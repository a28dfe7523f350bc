"""Published messages: their ids, their stored form and how they are shown."""
