class tqdm:
    pass
