"""Step 1, who and what: the writer, the tracked object, the settings and what is known of the cluster."""
