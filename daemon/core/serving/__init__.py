"""From a connection to a reply: the listeners, the server, dispatch and the spool's replay."""
