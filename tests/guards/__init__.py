"""Every operation that the schema and the routes offer, tried by everyone who should and should not get it."""
