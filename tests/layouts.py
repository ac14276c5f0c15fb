"""One cohort's connectomes, written in each layout. Each writer returns its spec keys."""

import h5py
import nibabel as nib
import numpy as np
import pandas as pd
from nibabel import cifti2
from scipy.io import savemat

PER_SUBJECT = {"subjects": None, "edge_order": None}
LAYOUTS = {}


def layout(writer):
    LAYOUTS[writer.__name__] = writer
    return writer


def each(files, pattern, write, items, **keys):
    for subject, item in zip(files.ids, items, strict=True):
        path = files / pattern.format(subject=subject)
        path.parent.mkdir(parents=True, exist_ok=True)
        write(path, item)
    return PER_SUBJECT | {"path": pattern} | keys


def named(files, matrix):
    """In an order of its own for each subject."""
    names = files.cohort.nodes["name"]
    order = np.argsort(matrix[0])
    return pd.DataFrame(matrix, names.rename("Node"), names).iloc[order, order]


def surface(vertices, size=64):
    return cifti2.BrainModelAxis.from_surface(np.array(vertices), size, "cortex_left")


def parcels(names):
    return cifti2.ParcelsAxis.from_brain_models(
        [(name, surface([i], max(64, len(names)))) for i, name in enumerate(names)]
    )


def save_cifti(path, values, *axes):
    nib.save(cifti2.Cifti2Image(np.asarray(values), axes), path)


def series(files):
    """Frames x nodes whose Fisher z is exactly the cohort's, once it is shrunk to be valid."""
    noise = np.random.default_rng(0).normal(size=(40, files.n_nodes))
    white = np.linalg.qr(noise - noise.mean(axis=0))[0]
    return [
        white @ np.linalg.cholesky(np.tanh(m.astype(float)) + np.eye(files.n_nodes)).T
        for m in files.matrices()
    ]


@layout
def column_order_with_diagonal(files):
    np.save(
        files / "x.npy", files.matrices(np.inf)[:, *np.tril_indices(files.n_nodes)].astype(float)
    )
    return {"path": "x.npy", "edge_order": "column", "diagonal": True}


@layout
def npy_stack_with_one_triangle(files):
    np.save(files / "x.npy", np.tril(files.matrices(1)))
    return {"path": "x.npy"}


@layout
def npz_with_ids(files):
    np.savez(files / "x.npz", fc=files.edges, subjects=files.ids)
    return {"path": "x.npz", "subjects": None}


@layout
def matlab_5(files):
    savemat(files / "x.mat", {"FC": files.matrices(np.nan).T, "other": np.eye(3)})
    return {"path": "x.mat", "variable": "FC"}


@layout
def matlab_7_3(files):
    with h5py.File(files / "x.mat", "w", userblock_size=512) as file:
        file["FC"] = files.matrices()
    return {"path": "x.mat"}


@layout
def netmats(files):
    np.savetxt(files / "netmats1.txt", files.matrices().reshape(len(files.ids), -1), "%.9g", "  ")
    return {"path": "netmats1.txt", "edge_order": None}


@layout
def wide_csv(files):
    pd.DataFrame(files.edges, pd.Index(files.ids, name="Subject")).to_csv(
        files / "x.csv", sep=";", decimal=","
    )
    return {"path": "x.csv", "subjects": None}


@layout
def wide_csv_with_stray_index(files):
    pd.DataFrame(files.edges, files.ids).reset_index(names="Unnamed: 0").to_csv(files / "x.csv")
    return {"path": "x.csv", "subjects": None}


@layout
def wide_csv_with_row_count(files):
    pd.DataFrame(files.edges).add_prefix("edge").to_csv(files / "x.csv")
    return {"path": "x.csv"}


@layout
def wide_parquet(files):
    pd.DataFrame(files.edges).add_prefix("e").assign(eid=files.ids).to_parquet(files / "x.parquet")
    return {"path": "x.parquet", "subjects": None}


@layout
def text_matrices(files):
    return each(
        files,
        "m/site_{subject}.csv",
        lambda path, m: np.savetxt(path, m, delimiter=",", header="A title"),
        files.matrices(1),
    )


@layout
def biobank_vectors(files):
    vectors = files.matrices()[:, *np.tril_indices(files.n_nodes, -1)]
    return each(
        files,
        "{subject}_25750_2_0.txt",
        lambda path, v: np.savetxt(path, v[None]),
        vectors,
        edge_order="column",
    )


@layout
def xcp_d(files):
    pattern = (
        "xcp/sub-{subject}/func/sub-{subject}_task-rest_seg-Toy_stat-pearsoncorrelation_relmat.tsv"
    )
    return each(
        files,
        pattern,
        lambda path, m: named(files, m).to_csv(path, sep="\t", na_rep="n/a"),
        files.matrices(np.nan),
    )


@layout
def pconn(files):
    def write(path, matrix):
        table = named(files, matrix)
        save_cifti(path, table.to_numpy(), parcels(table.index), parcels(table.index))

    return each(files, "{subject}.pconn.nii", write, files.matrices())


@layout
def text_series_by_node(files):
    return each(
        files,
        "ts/{subject}.txt",
        lambda path, s: np.savetxt(path, s.T),
        series(files),
        layout="nodes_by_frames",
    )


@layout
def ptseries_in_two_runs(files):
    def write(path, own):
        for run, values in (("1_LR", own + 5), ("1_RL", own * np.arange(1, files.n_nodes + 1))):
            save_cifti(
                str(path).replace("*", run),
                values,
                cifti2.SeriesAxis(0, 1, len(own)),
                parcels(files.cohort.nodes["name"]),
            )

    return each(files, "ts/{subject}/rfMRI_REST*.ptseries.nii", write, series(files))


@layout
def dtseries_with_two_atlases(files):
    names, n = files.cohort.nodes["name"].tolist(), files.n_nodes
    voxels = cifti2.BrainModelAxis(
        "thalamus_left", np.array([[0, 0, 1], [1, 0, 0]]), affine=np.eye(4), volume_shape=(2, 2, 2)
    )
    for name, keys, locations in (
        ("cortex", [0, *np.repeat(np.arange(1, n), 2)], surface(range(2 * n - 1), 2 * n + 64)),
        ("deep", [n, n], voxels[::-1]),
    ):
        labels = {int(key): (names[key - 1] if key else "???", (0, 0, 0, 1)) for key in keys}
        save_cifti(
            files / f"{name}.dlabel.nii",
            np.array([keys], np.float32),
            cifti2.LabelAxis([name], [labels]),
            locations,
        )

    def write(path, own):
        dense = np.repeat(own, 2, axis=1) + np.tile([1, -1], n) * own[:, :1]
        save_cifti(
            path,
            dense[:, ::-1],
            cifti2.SeriesAxis(0, 1, len(own)),
            (surface(range(1, 2 * n - 1), 2 * n + 64) + voxels)[::-1],
        )

    return each(
        files,
        "{subject}/rest.dtseries.nii",
        write,
        series(files),
        atlas=["cortex.dlabel.nii", "deep.dlabel.nii"],
    )
