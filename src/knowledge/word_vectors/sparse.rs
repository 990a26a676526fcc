//! A square matrix that stores only the entries that are not zero.

use nalgebra::DMatrix;

pub(super) struct SparseMatrix {
    /// Each row's columns and values.
    pub(super) rows: Vec<Vec<(u32, f32)>>,
}

impl SparseMatrix {
    fn entries(&self) -> impl Iterator<Item = (usize, usize, f32)> {
        self.rows.iter().enumerate().flat_map(|(row, entries)| {
            entries.iter().map(move |&(column, value)| (row, column as usize, value))
        })
    }

    pub(super) fn to_dense(&self) -> DMatrix<f32> {
        let mut dense = DMatrix::zeros(self.rows.len(), self.rows.len());
        self.entries().for_each(|(row, column, value)| dense[(row, column)] = value);
        dense
    }

    pub(super) fn transpose(&self) -> Self {
        let mut rows = vec![Vec::new(); self.rows.len()];
        self.entries().for_each(|(row, column, value)| rows[column].push((row as u32, value)));
        Self { rows }
    }

    pub(super) fn times(&self, other: &DMatrix<f32>) -> DMatrix<f32> {
        // nalgebra stores columns together, so rows are added up as the transposes' columns.
        let other = other.transpose();
        let mut product = DMatrix::zeros(other.nrows(), self.rows.len());
        for (row, column, value) in self.entries() {
            product.column_mut(row).axpy(value, &other.column(column), 1.0);
        }
        product.transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_equal_the_dense_ones() {
        let sparse = SparseMatrix { rows: vec![vec![(0, 1.0), (2, 2.0)], vec![], vec![(1, 3.0)]] };
        let dense = DMatrix::from_row_slice(3, 3, &[1., 0., 2., 0., 0., 0., 0., 3., 0.]);
        let other = DMatrix::from_row_slice(3, 2, &[1., 2., 3., 4., 5., 6.]);
        assert_eq!(sparse.to_dense(), dense);
        assert_eq!(sparse.times(&other), &dense * &other);
        assert_eq!(sparse.transpose().times(&other), dense.transpose() * other);
    }
}
