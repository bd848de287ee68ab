from public_names import rewrite

rewrite()
