"""Records manual edits to the resources that Argo CD tracks."""
